from cord_fmri.report.text.openings import console_lines as console_lines
