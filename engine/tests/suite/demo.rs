//! The demo, as a new user starts it.
