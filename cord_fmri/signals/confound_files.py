from cord_fmri.signals.motion import MOTION_COLUMNS as MOTION_COLUMNS
