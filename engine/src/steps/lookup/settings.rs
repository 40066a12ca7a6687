//! The keys of a `lookup` step, and the table that they load, which every copy of the step shares.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_schema::{FieldRef, Schema, SchemaRef};
use geosluice_parse::geometry::Reference;
use geosluice_parse::{Type, schema};
use serde::Deserialize;

use super::columns::{Added, Choice, check_names_are_new};
use super::keys;
use super::logged::LoggedVersions;
use super::step::Lookup;
use super::version::Version;
use crate::error::Result;
use crate::runtime::step::Step;
use crate::settings::{Auth, Secret, Section, TimeSpan};
use crate::steps::evaluator::Evaluator;
use crate::steps::expression::{self, Compiler, Expression, find_field};
use crate::steps::settings::{StepContext, StepSettings};
use crate::steps::table::{Draft, Live, TableSettings};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LookupSettings {
    file: Option<String>,
    url: Option<Secret>,
    query: Option<String>,
    auth: Auth,
    key: String,
    on: Option<String>,
    fields: Option<Vec<String>>,
    types: BTreeMap<String, Type>,
    refresh: Option<TimeSpan>,
    /// The steps are built for each lane and for each check, but the table is loaded once.
    #[serde(skip)]
    loaded: Mutex<Option<Loaded>>,
}

#[derive(Clone)]
struct Loaded {
    needs: Needs,
    table: Arc<Live<Version>>,
    added: Vec<Added>,
}

/// What the loading of a table depends on, other than the step's own keys.
#[derive(Clone, PartialEq)]
struct Needs {
    key_type: Type,
    target: Option<Reference>,
    is_logged: bool,
}

impl StepSettings for LookupSettings {
    fn check(&self, section: &Section) -> Result<()> {
        self.table().check(section)?;
        if self.key.is_empty() {
            let message = "name the table's column that identifies a row, such as key = \"mmsi\"";
            return Err(section.error("key", message));
        }
        if self.fields.as_ref().is_some_and(Vec::is_empty) {
            let message = "list at least one column, or remove this key to add all columns";
            return Err(section.error("fields", message));
        }
        let checked = self.on.as_deref().map_or(Ok(()), expression::check_syntax);
        checked.map_err(|why| section.error("on", why))
    }

    fn build(&self, context: &StepContext, events: &SchemaRef) -> Result<Box<dyn Step>> {
        let evaluator = Evaluator::new(context, events)?;
        let on = self.compile_on(&evaluator.compiler, context)?;
        let needs = Needs {
            key_type: self.key_type(&on, context.section)?,
            target: context.target,
            is_logged: context.precedes_tracks,
        };
        let loaded = self.load_once(needs, context, events)?;
        check_names_are_new(&loaded.added, events, context.section)?;
        let mut fields = events.fields().to_vec();
        fields.extend_from_slice(loaded.table.current().keyed.fields());
        Ok(Box::new(Lookup {
            schema: Arc::new(Schema::new(fields)),
            evaluator,
            on,
            logged: context
                .precedes_tracks
                .then(|| LoggedVersions::new(&loaded.table, &loaded.added)),
            table: loaded.table,
        }))
    }
}

impl LookupSettings {
    fn table(&self) -> TableSettings<'_> {
        TableSettings {
            file: self.file.as_deref(),
            url: self.url.as_ref(),
            query: self.query.as_deref(),
            auth: &self.auth,
            refresh: self.refresh,
        }
    }

    /// The setting that says what the events' key is.
    fn on_setting(&self) -> &'static str {
        if self.on.is_some() { "on" } else { "key" }
    }

    fn compile_on(&self, compiler: &Compiler, context: &StepContext) -> Result<Expression> {
        let refuse = |why: String| context.section.error(self.on_setting(), why);
        let text = match &self.on {
            Some(text) => text.clone(),
            None => self.default_on(compiler.scope.fields()).map_err(refuse)?,
        };
        compiler
            .expression(&text, context.name, None)
            .map_err(refuse)
    }

    /// The field named as the key. A message's own column of that name, such as `key`, is not meant.
    fn default_on(&self, fields: &[FieldRef]) -> Result<String, String> {
        if find_field(fields, &self.key).is_some() {
            return Ok(format!("`{}`", self.key.replace('`', "``")));
        }
        let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        Err(format!(
            "if the key field has a different name in the events than in the table, set `on` to \
             that name: {}",
            expression::unknown_name("field", &self.key, &names)
        ))
    }

    /// The type in which the table's keys are read.
    fn key_type(&self, on: &Expression, section: &Section) -> Result<Type> {
        let kind = schema::kind(on.field());
        keys::type_in_table(&kind).ok_or_else(|| {
            let message = format!(
                "a key of the type {kind} cannot be looked up; set `on` to text, a number or a time"
            );
            section.error(self.on_setting(), message)
        })
    }

    fn load_once(&self, needs: Needs, context: &StepContext, events: &Schema) -> Result<Loaded> {
        let mut cache = self.loaded.lock().unwrap();
        let loaded = match cache.take().filter(|loaded| loaded.needs == needs) {
            Some(loaded) => loaded,
            None => self.load(needs, context, events)?,
        };
        Ok(cache.insert(loaded).clone())
    }

    fn load(&self, needs: Needs, context: &StepContext, events: &Schema) -> Result<Loaded> {
        let mut draft = Draft::open(&self.table(), context)?;
        for (name, kind) in &self.types {
            draft.set_type(&format!("types.{name}"), name, kind)?;
        }
        let key_type = needs.key_type.clone();
        let listed = self.fields.as_deref();
        let Choice { read, added } =
            Choice::new(&draft, &self.key, key_type, listed, context.section)?;
        // A column that has to be left out anyway should not first be blamed for its values.
        check_names_are_new(&added, events, context.section)?;
        let wanted = added.clone();
        let table = draft.load(read, move |rows| {
            Version::new(&rows, &wanted, needs.is_logged)
        })?;
        Ok(Loaded {
            needs,
            table: Arc::new(table),
            added,
        })
    }
}
