//! Run a scheduled job on one node of a fleet.
