//! Turns other products' settings into feed files.

pub mod geoevent;
