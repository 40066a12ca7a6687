//! Spark SQL expressions, checked once and evaluated on whole columns.
//!
//! `syntax` reads the text with sqlparser. `check` resolves its names in a `scope`, and builds a tree of typed `node`s
//! from the operators and `functions`. A node is evaluated for the rows that are *needed*, so that the right side of
//! `AND` sees only the rows that the left has not settled. A fault is noted for its row, and the other rows go on.
//!
//! Nothing here imports the rest of the engine, so that the fuzzer can include it.

mod arithmetic;
mod arrangement;
mod arrays;
mod call;
mod cast;
mod check;
mod compare;
mod compiler;
mod decimal;
mod dialect;
mod evaluation;
mod functions;
mod interval;
mod kind;
mod literal;
mod logic;
mod mistake;
mod nested;
mod node;
mod options;
mod outcome;
mod row;
mod row_wise;
mod scope;
mod spelling;
mod syntax;
mod text_out;

pub use self::arrangement::{Arrangement, find_field};
pub use self::arrays::value_bytes;
pub use self::compiler::{Compiler, Condition, Expression, check_list_syntax, check_syntax};
pub use self::evaluation::{Budget, Evaluated, Evaluation, Needed, TooLarge};
pub use self::functions::names as function_names;
pub use self::mistake::unknown_name;
pub use self::nested::has_nested_geometry;
pub use self::options::Options;
pub use self::scope::{Scope, is_bare_value};
