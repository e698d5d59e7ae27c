//! Real servers, relays and processes for the tests.
