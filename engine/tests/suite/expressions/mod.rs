//! Compares the expression engine with values that Spark gave.

mod rules;
mod spark;
