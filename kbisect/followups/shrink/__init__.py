"""Pure: a probe and its recording in, drafts of a reproducer and smaller versions of them out."""
