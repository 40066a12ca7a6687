//! Compares the expression engine with two oracles: a slow twin of it, and values that Spark gave.

mod columns;
mod generator;
mod rules;
mod seeded;
mod spark;
mod tree;
mod twin;
mod twin_functions;
