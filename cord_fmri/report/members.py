"""To be deleted: call `group.members` instead."""

from cord_fmri.results.group import GroupResults

members = GroupResults.members
