//! Turns text into expressions, conditions and select lists. Each error is a message with a mark under its place.

use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Fields};
use geosluice_parse::schema;

use super::arrangement::Arrangement;
use super::check::{self, Checker};
use super::evaluation::{Evaluated, Evaluation, Needed, TooLarge};
use super::kind::Kind;
use super::mistake::{Mistake, Place};
use super::node::Node;
use super::options::Options;
use super::scope::{Preference, Scope};
use super::{arrays, logic, syntax};

pub struct Compiler {
    pub scope: Scope,
    pub options: Options,
}

/// An expression that gives a column.
pub struct Expression(Node);

/// An expression that says which rows are kept. Its nodes are the sides of its outermost `AND`s.
pub struct Condition(Vec<Node>);

/// Finds the mistakes that show without the fields.
pub fn check_syntax(text: &str) -> Result<(), String> {
    explained(text, || syntax::expression(text)).map(drop)
}

/// The same for a select list.
pub fn check_list_syntax(text: &str) -> Result<(), String> {
    explained(text, || syntax::select_list(text)).map(drop)
}

fn explained<T>(text: &str, compile: impl FnOnce() -> Result<T, Mistake>) -> Result<T, String> {
    compile().map_err(|mistake| mistake.explain(text))
}

impl Compiler {
    fn checker(&self) -> Checker<'_> {
        Checker::new(&self.scope, &self.options)
    }

    /// Its field has this name, and no tag. A mere `NULL` has the type of `like`, or else is text.
    pub fn expression(
        &self,
        text: &str,
        name: &str,
        like: Option<&Field>,
    ) -> Result<Expression, String> {
        explained(text, || {
            let mut node = self.checker().check(&syntax::expression(text)?)?;
            if let Some(like) = like.filter(|_| node.kind() == Kind::Null) {
                node = Node::null(like, node.place);
            }
            let node = check::storable(node)?;
            let field = schema::with_tag(node.field().clone(), None).with_name(name);
            Ok(Expression(node.with_field(field)))
        })
    }

    pub fn condition(&self, text: &str) -> Result<Condition, String> {
        explained(text, || {
            let mut nodes = Vec::new();
            for conjunct in check::conjuncts(&syntax::expression(text)?) {
                nodes.push(logic::condition(self.checker().check(conjunct)?)?);
            }
            Ok(Condition(nodes))
        })
    }

    /// A condition as a column, in which null differs from false.
    pub fn truth(&self, text: &str, name: &str) -> Result<Expression, String> {
        explained(text, || {
            let node = logic::condition(self.checker().check(&syntax::expression(text)?)?)?;
            let field = node.field().clone().with_name(name);
            Ok(Expression(node.with_field(field)))
        })
    }

    /// An expression for each column.
    pub fn select_list(&self, text: &str) -> Result<Vec<Expression>, String> {
        explained(text, || {
            Ok(self
                .columns(text, false)?
                .into_iter()
                .map(Expression)
                .collect())
        })
    }

    fn columns(&self, text: &str, allows_unnamed: bool) -> Result<Vec<Node>, Mistake> {
        let columns = self.checker().list(
            &syntax::select_list(text)?,
            Preference::Message,
            allows_unnamed,
        )?;
        if columns.is_empty() {
            return Err(Mistake::new(
                Place::new(1, 1),
                "the list selects no columns",
            ));
        }
        Ok(columns)
    }

    /// A select list of these fields that computes nothing.
    pub fn arrangement(text: &str, fields: &Fields) -> Result<Arrangement, String> {
        let compiler = Self {
            scope: Scope::new(fields, &[]),
            options: Options::default(),
        };
        explained(text, || {
            let columns = compiler.columns(text, true)?;
            let mut sources = Vec::new();
            for column in &columns {
                sources.push(column.as_column().cloned().ok_or_else(|| {
                    column.mistake(
                        "only field names and struct(…) are allowed here; compute the value in \
                         a step or in `select`, and use its name here",
                    )
                })?);
            }
            let fields = columns
                .iter()
                .map(|column| column.field().clone())
                .collect();
            Ok(Arrangement::new(fields, sources))
        })
    }
}

impl Expression {
    pub fn field(&self) -> &Field {
        self.0.field()
    }

    /// A value for each row. A row with a fault, which names the field, gets any value of the type.
    pub fn evaluate(&mut self, evaluation: &mut Evaluation) -> Evaluated {
        let rows = evaluation.rows();
        let values = self.0.evaluate(evaluation, &Needed::new_set(rows))?;
        evaluation.blame(self.0.field().name());
        arrays::column(values, rows, &mut evaluation.budget)
    }
}

impl Condition {
    /// The rows for which it is true. Its faults name `subject`.
    pub fn evaluate(
        &mut self,
        evaluation: &mut Evaluation,
        subject: &str,
    ) -> Result<BooleanBuffer, TooLarge> {
        let mut kept = Needed::new_set(evaluation.rows());
        for node in &mut self.0 {
            kept = arrays::rows_with(true, &node.evaluate(evaluation, &kept)?, &kept);
        }
        evaluation.blame(subject);
        Ok(kept)
    }
}
