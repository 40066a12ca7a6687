//! Select lists: `a, b.c AS d, e.*, struct(f, g) AS h`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use geosluice_parse::ddl::Words;

const DEPTH_MAX: usize = 16;

#[derive(Clone)]
enum Pick {
    /// A column's place on each level.
    Path(Vec<usize>),
    Struct(Fields, Vec<Pick>),
}

#[derive(Clone)]
pub struct Selection {
    pub schema: SchemaRef,
    picks: Vec<Pick>,
}

type Items = Vec<(Field, Pick)>;

struct Parser<'a> {
    words: Words<'a>,
    scope: &'a Fields,
    /// The struct whose members may be named without it.
    implied: Option<usize>,
}

fn members(field: &Field) -> Option<&Fields> {
    if let DataType::Struct(members) = field.data_type() {
        Some(members)
    } else {
        None
    }
}

fn find(fields: &Fields, name: &str) -> Option<usize> {
    let loosely = || {
        fields
            .iter()
            .position(|field| field.name().to_lowercase() == name.to_lowercase())
    };
    fields
        .iter()
        .position(|field| field.name() == name)
        .or_else(loosely)
}

fn all_of(fields: &Fields, path: &[usize]) -> Items {
    fields
        .iter()
        .enumerate()
        .map(|(at, field)| (Field::clone(field), Pick::Path([path, &[at]].concat())))
        .collect()
}

impl Parser<'_> {
    fn list(&mut self, depth: usize) -> Result<(Fields, Vec<Pick>), String> {
        let mut items = self.item(depth)?;
        while self.words.eat(',') {
            items.extend(self.item(depth)?);
        }
        let mut names = HashSet::new();
        match items.iter().find(|(field, _)| !names.insert(field.name())) {
            Some((field, _)) => Err(format!(
                "two columns are named `{}`; rename one with AS",
                field.name()
            )),
            None => Ok((
                items.iter().map(|(field, _)| field.clone()).collect(),
                items.into_iter().map(|(_, pick)| pick).collect(),
            )),
        }
    }

    fn item(&mut self, depth: usize) -> Result<Items, String> {
        if self.words.eat('*') {
            return Ok(all_of(self.scope, &[]));
        }
        let name = self.words.name()?;
        let (mut field, pick) =
            if name.eq_ignore_ascii_case("struct") && depth < DEPTH_MAX && self.words.eat('(') {
                let (fields, picks) = self.list(depth + 1)?;
                self.words.expect(')')?;
                (
                    Field::new("struct", DataType::Struct(fields.clone()), true),
                    Pick::Struct(fields, picks),
                )
            } else {
                let (mut field, mut path) = self.first(&name)?;
                while self.words.eat('.') {
                    if self.words.eat('*') {
                        return Ok(members(&field).map_or_else(
                            || vec![(field.clone(), Pick::Path(path.clone()))],
                            |fields| all_of(fields, &path),
                        ));
                    }
                    let name = self.words.name()?;
                    let fields = members(&field).cloned().unwrap_or_default();
                    let at = find(&fields, &name).ok_or_else(|| unknown(&name, &fields))?;
                    path.push(at);
                    field = Field::clone(&fields[at]);
                }
                (field, Pick::Path(path))
            };
        if self.words.keyword("as") {
            field.set_name(self.words.name()?);
        }
        Ok(vec![(field, pick)])
    }

    fn first(&self, name: &str) -> Result<(Field, Vec<usize>), String> {
        let inner = self
            .implied
            .and_then(|at| members(&self.scope[at]))
            .cloned()
            .unwrap_or_default();
        let outer = find(self.scope, name)
            .filter(|&at| self.scope[at].name() == name || inner.find(name).is_none());
        let found = outer.map(|at| (Field::clone(&self.scope[at]), vec![at]));
        let implied = || {
            find(&inner, name)
                .zip(self.implied)
                .map(|(at, outer)| (Field::clone(&inner[at]), vec![outer, at]))
        };
        found
            .or_else(implied)
            .ok_or_else(|| unknown(name, &self.scope.iter().chain(&inner).cloned().collect()))
    }
}

fn unknown(name: &str, fields: &Fields) -> String {
    let known: Vec<_> = fields
        .iter()
        .take(40)
        .map(|field| field.name().as_str())
        .collect();
    format!(
        "there is no column `{name}`; known here: {}",
        known.join(", ")
    )
}

impl Selection {
    pub fn new(text: &str, scope: &Fields, implied: Option<usize>) -> Result<Self, String> {
        let mut parser = Parser {
            words: Words(text),
            scope,
            implied,
        };
        let (fields, picks) = parser.list(0)?;
        parser.words.finish().map(|()| Self {
            schema: Arc::new(Schema::new(fields)),
            picks,
        })
    }

    /// Its members, if it is one struct.
    pub fn unwrapped(&self) -> Option<Self> {
        let (fields, picks) = match &self.picks[..] {
            [Pick::Struct(fields, picks)] => (fields, picks.clone()),
            [Pick::Path(path)] => members(self.schema.field(0)).map(|fields| {
                (
                    fields,
                    all_of(fields, path)
                        .into_iter()
                        .map(|(_, pick)| pick)
                        .collect(),
                )
            })?,
            _ => return None,
        };
        Some(Self {
            schema: Arc::new(Schema::new(fields.clone())),
            picks,
        })
    }

    /// Only the columns of these names, which must have these types.
    pub fn narrowed(&self, wanted: &[geosluice_parse::Field]) -> Result<Self, String> {
        let fields = self.schema.fields();
        let item = |wanted: &geosluice_parse::Field| {
            let at = find(fields, &wanted.name).ok_or_else(|| unknown(&wanted.name, fields))?;
            match geosluice_parse::schema::kind(&fields[at]) {
                kind if kind == wanted.kind
                    || kind.is_number() && wanted.kind.is_number()
                    || kind.is_nested() && wanted.kind.is_nested() =>
                {
                    Ok((
                        Field::clone(&fields[at]).with_name(&wanted.name),
                        self.picks[at].clone(),
                    ))
                }
                kind => Err(format!(
                    "`{}` is a {kind}, not a {}",
                    wanted.name, wanted.kind
                )),
            }
        };
        let (fields, picks): (Vec<_>, _) = wanted.iter().map(item).collect::<Result<_, _>>()?;
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            picks,
        })
    }

    pub fn uses(&self, column: usize) -> bool {
        fn uses(pick: &Pick, column: usize) -> bool {
            match pick {
                Pick::Path(path) => path[0] == column,
                Pick::Struct(_, picks) => picks.iter().any(|pick| uses(pick, column)),
            }
        }
        self.picks.iter().any(|pick| uses(pick, column))
    }

    /// `column` gives one of the scope's.
    pub fn apply(&self, column: &dyn Fn(usize) -> ArrayRef) -> RecordBatch {
        RecordBatch::try_new(Arc::clone(&self.schema), arrays(&self.picks, column))
            .expect("picks follow their fields")
    }
}

fn arrays(picks: &[Pick], column: &dyn Fn(usize) -> ArrayRef) -> Vec<ArrayRef> {
    let array = |pick: &Pick| match pick {
        Pick::Path(path) => path[1..].iter().fold(column(path[0]), |outer, &at| {
            Arc::clone(outer.as_struct().column(at))
        }),
        Pick::Struct(fields, picks) => Arc::new(StructArray::new(
            fields.clone(),
            arrays(picks, column),
            None,
        )),
    };
    picks.iter().map(array).collect()
}
