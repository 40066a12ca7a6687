//! Checks names such as `a.b[0]`, and lists of columns such as `a, b + 1 AS c, d.*`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::FieldRef;
use geosluice_parse::{Tag, schema};
use sqlparser::ast::{AccessExpr, Expr, Ident, InTarget, Subscript, Value};

use super::super::arrangement::find_field;
use super::super::call::Checked;
use super::super::cast::convert;
use super::super::kind::Kind;
use super::super::mistake::{Mistake, unknown_name};
use super::super::nested::{self, Counting};
use super::super::node::Node;
use super::super::scope::{MESSAGE_PREFIX, Preference};
use super::super::{functions, literal};
use super::{Checker, start_of, unsupported};

/// One step from a value to a part of it.
enum Access<'a> {
    Member(&'a Ident),
    Index(&'a Expr),
}

impl Checker<'_> {
    pub(super) fn path(&self, expr: &Expr, preference: Preference) -> Checked {
        match expr {
            Expr::Identifier(name) => self.name(name, preference),
            Expr::CompoundIdentifier(names) => {
                let accesses: Vec<_> = names[1..].iter().map(Access::Member).collect();
                self.parts(&Expr::Identifier(names[0].clone()), &accesses, preference)
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                let mut accesses = Vec::new();
                for access in access_chain {
                    accesses.push(match access {
                        AccessExpr::Dot(Expr::Identifier(name)) => Access::Member(name),
                        AccessExpr::Subscript(Subscript::Index { index }) => Access::Index(index),
                        _ => return Err(unsupported(expr)),
                    });
                }
                self.parts(root, &accesses, preference)
            }
            other => self.check(other),
        }
    }

    fn name(&self, name: &Ident, preference: Preference) -> Checked {
        let place = name.span.start;
        let is_plain = name.quote_style.is_none();
        let keyword = match name.value.to_lowercase().as_str() {
            "null" if is_plain => Some(Node::null(Kind::Null, place)),
            "true" if is_plain => Some(literal::boolean(true, place)),
            "false" if is_plain => Some(literal::boolean(false, place)),
            _ => None,
        };
        let column = || self.scope.find(&name.value, place, preference);
        let found = match preference {
            Preference::Field => keyword.or_else(column),
            Preference::Message => column().or(keyword),
        };
        found
            .or_else(|| literal::suffixed_number(&name.value, place))
            .ok_or_else(|| match functions::why_unrepeatable(&name.value) {
                Some(why) => Mistake::new(place, why),
                None => self.scope.unknown(&name.value, place),
            })
    }

    fn parts(&self, root: &Expr, accesses: &[Access], preference: Preference) -> Checked {
        let follow = |preference| {
            let mut node = self.path(root, preference)?;
            for access in accesses {
                node = match access {
                    Access::Member(name) => nested::member(node, &name.value, name.span.start)?,
                    Access::Index(index) => {
                        nested::element(node, self.check(index)?, Counting::FromZero, false)?
                    }
                };
            }
            Ok(node)
        };
        self.deeper(accesses.len(), root, || {
            let (Expr::Identifier(name), Some(Access::Member(_))) = (root, accesses.first()) else {
                return follow(preference);
            };
            // A field that has no members does not hide `value.x` or `key.x`.
            let is_nested = |node: Node| !node.kind().is_plain();
            if self
                .scope
                .find(&name.value, name.span.start, preference)
                .is_some_and(is_nested)
            {
                return follow(preference);
            }
            if let Some(mistake) = self.dotted_name(name, accesses) {
                return Err(mistake);
            }
            follow(Preference::Message)
        })
    }

    /// A flattened field has dots in its own name.
    fn dotted_name(&self, first: &Ident, accesses: &[Access]) -> Option<Mistake> {
        let mut name = first.value.clone();
        for access in accesses {
            if let Access::Member(member) = access {
                name = format!("{name}.{}", member.value);
            }
        }
        find_field(self.scope.fields(), &name)?;
        Some(Mistake::new(
            first.span.start,
            format!("a name with dots goes in backticks: `{name}`"),
        ))
    }

    /// The columns of a select list, or the members of a struct. Each node's field has its name.
    ///
    /// With `allows_unnamed`, an item that has no name is named by its position, as `col1`.
    pub fn list<'e>(
        &self,
        items: impl IntoIterator<Item = &'e Expr>,
        preference: Preference,
        allows_unnamed: bool,
    ) -> Result<Vec<Node>, Mistake> {
        let mut columns = Vec::new();
        let mut of_message = Vec::new();
        for item in items {
            if let Some(expanded) = self.expand(item)? {
                if self.scope.has_message() && is_star(item) {
                    of_message.extend(columns.len()..columns.len() + expanded.len());
                }
                columns.extend(expanded);
                continue;
            }
            let unnamed = allows_unnamed.then(|| format!("col{}", columns.len() + 1));
            columns.push(self.item(item, preference, unnamed)?);
        }
        name_apart(columns, &of_message)
    }

    /// The columns of an item that ends in `*`.
    fn expand(&self, item: &Expr) -> Result<Option<Vec<Node>>, Mistake> {
        Ok(Some(match item {
            Expr::Wildcard(_) => self.scope.all(start_of(item)),
            Expr::QualifiedWildcard(path, _) => {
                let names = path.0.iter().filter_map(|part| part.as_ident().cloned());
                let path = Expr::CompoundIdentifier(names.collect());
                self.members(&path)?
            }
            Expr::In {
                expr,
                target: InTarget::List(names),
                ..
            } => {
                let Some(mut columns) = self.expand_wildcard(expr)? else {
                    return Ok(None);
                };
                for name in names {
                    remove_column(&mut columns, name)?;
                }
                columns
            }
            _ => return Ok(None),
        }))
    }

    fn expand_wildcard(&self, item: &Expr) -> Result<Option<Vec<Node>>, Mistake> {
        match item {
            Expr::Wildcard(_) | Expr::QualifiedWildcard(..) => self.expand(item),
            _ => Ok(None),
        }
    }

    /// What is no struct stands for itself.
    fn members(&self, path: &Expr) -> Result<Vec<Node>, Mistake> {
        let parent = self.path(path, Preference::Message)?;
        let Some(members) = nested::members_of(parent.field()) else {
            return Ok(vec![parent]);
        };
        let mut columns = Vec::new();
        for (index, member) in members.iter().enumerate() {
            columns.push(match parent.as_column() {
                Some(source) => Node::column(member, parent.place, source.member(index)),
                None => nested::member_at(self.path(path, Preference::Message)?, member, index),
            });
        }
        Ok(columns)
    }

    /// `unnamed` is the name for an item that has none. Without it, such an item is a mistake.
    fn item(&self, item: &Expr, preference: Preference, unnamed: Option<String>) -> Checked {
        let (expr, alias) = match item {
            Expr::Named { expr, name } => (&**expr, Some(name.value.clone())),
            other => (other, None),
        };
        if let Some(node) = self.standing_alone(expr, preference)? {
            let name = alias.unwrap_or_else(|| node.field().name().clone());
            return Ok(node.named(&name));
        }
        let node = storable(self.check(expr)?)?;
        let Some(name) = alias.or_else(|| cast_name(expr)).or(unnamed) else {
            return Err(Mistake::new(
                start_of(expr),
                "give this column a name with AS",
            ));
        };
        // A value that takes the place of a tagged field takes its tag too.
        let replaced = find_field(self.scope.fields(), &name);
        let tag = replaced.and_then(|index| schema::tag(&self.scope.fields()[index]));
        let suits = |tag: &Tag| tag.suits(&schema::kind(node.field()));
        let field = schema::with_tag(node.field().clone(), tag.filter(suits));
        Ok(node.with_field(field).named(&name))
    }

    /// An item that only names a column, or nests columns. It keeps their names and tags.
    fn standing_alone(&self, expr: &Expr, preference: Preference) -> Result<Option<Node>, Mistake> {
        let node = match expr {
            Expr::Identifier(name) if preference == Preference::Message => {
                self.name(name, self.scope.preference_of_item(&name.value))?
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                self.deeper(1, expr, || self.path(expr, preference))?
            }
            // A column may be named with digits alone.
            Expr::Value(value) => match &value.value {
                Value::Number(digits, _) if preference == Preference::Message => {
                    return Ok(self.scope.find(digits, value.span.start, preference));
                }
                _ => return Ok(None),
            },
            Expr::Function(function)
                if function.name.to_string().eq_ignore_ascii_case("struct") =>
            {
                self.deeper(1, expr, || {
                    self.new_struct(function, preference, start_of(expr))
                })?
            }
            _ => return Ok(None),
        };
        // A constant such as NULL has no name.
        Ok(Some(node).filter(|node| node.as_constant().is_none() || node.kind() == Kind::Struct))
    }
}

fn is_star(item: &Expr) -> bool {
    match item {
        Expr::In { expr, .. } => matches!(**expr, Expr::Wildcard(_)),
        other => matches!(other, Expr::Wildcard(_)),
    }
}

fn remove_column(columns: &mut Vec<Node>, name: &Expr) -> Result<(), Mistake> {
    let Expr::Identifier(name) = name else {
        return Err(unsupported(name));
    };
    let fields: Vec<FieldRef> = columns
        .iter()
        .map(|column| Arc::new(column.field().clone()))
        .collect();
    let Some(index) = find_field(&fields, &name.value) else {
        let known: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        return Err(Mistake::new(
            name.span.start,
            unknown_name("column", &name.value, &known),
        ));
    };
    columns.remove(index);
    Ok(())
}

/// As in Spark, `CAST(key AS STRING)` is still named `key`.
fn cast_name(expr: &Expr) -> Option<String> {
    let Expr::Cast { expr, .. } = expr else {
        return None;
    };
    match &**expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(names) => Some(names.last()?.value.clone()),
        _ => None,
    }
}

/// Of the message's columns that `*` has given, each whose name another column has gets a prefix.
fn name_apart(columns: Vec<Node>, of_message: &[usize]) -> Result<Vec<Node>, Mistake> {
    let others = columns
        .iter()
        .enumerate()
        .filter(|(index, _)| !of_message.contains(index));
    let others: HashSet<_> = others
        .map(|(_, column)| column.field().name().clone())
        .collect();
    let mut names = HashSet::new();
    let mut named = Vec::new();
    for (index, column) in columns.into_iter().enumerate() {
        let mut name = column.field().name().clone();
        if of_message.contains(&index) && others.contains(&name) {
            name.insert_str(0, MESSAGE_PREFIX);
        }
        if !names.insert(name.clone()) {
            return Err(column.mistake(format!(
                "two columns are named `{name}`; rename one with AS"
            )));
        }
        named.push(column.named(&name));
    }
    Ok(named)
}

/// Gives the node a type that the sinks can store.
pub fn storable(node: Node) -> Checked {
    match node.kind() {
        Kind::Null => convert(node, Kind::Text),
        kind if kind.is_interval() => Err(node.mistake(
            "a field cannot hold an interval; subtract the unix_seconds of two times, or use datediff",
        )),
        _ => Ok(node),
    }
}
