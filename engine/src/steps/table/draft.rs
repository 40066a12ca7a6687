//! The first load of a table, in two stages: its columns are found, and then the step says which it needs.

use std::time::Duration;

use arrow_array::RecordBatch;
use geosluice_parse::infer::{InferredTable, infer_table, table_settings, with_type};
use geosluice_parse::{Field, FormatType, Limits, SettingError, Settings, Type};

use super::foreign;
use super::live::{Live, Loader, Prepared};
use super::reader::{NOT_TEXT, Purpose, Reader, without_advice_for_feeds};
use super::source::{Content, Source, TableSettings};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::steps::expression::unknown_name;
use crate::steps::settings::StepContext;

/// A table whose columns are known, and whose rows have not been decoded yet.
pub struct Draft<'a> {
    context: &'a StepContext<'a>,
    purpose: Purpose,
    source: Source,
    refresh: Option<Duration>,
    content: Content,
    inferred: InferredTable,
}

impl<'a> Draft<'a> {
    pub fn open(settings: &TableSettings, context: &'a StepContext<'a>) -> Result<Self> {
        Self::open_for(Purpose::Columns(context.target), settings, context)
    }

    /// Opens a table of fences. See [`Purpose::Fences`].
    pub fn open_shapes(settings: &TableSettings, context: &'a StepContext<'a>) -> Result<Self> {
        Self::open_for(Purpose::Fences, settings, context)
    }

    fn open_for(
        purpose: Purpose,
        settings: &TableSettings,
        context: &'a StepContext<'a>,
    ) -> Result<Self> {
        let source = Source::new(settings, context)?;
        if let Source::File(path) = &source
            && purpose == Purpose::Fences
            && path.is_dir()
            && let Some(advice) = foreign::advice(path, &[])
        {
            return Err(refusal(context, &source, &advice));
        }
        let content = source.fetch_first(context.section)?;
        let inferred = infer(purpose, &source, &content, &context.decoding.settings)
            .map_err(|why| refusal(context, &source, &why))?;
        Ok(Self {
            context,
            purpose,
            source,
            refresh: settings.refresh.map(|span| span.0),
            content,
            inferred,
        })
    }

    /// Names the spatial reference of the geometries that state none.
    pub fn set_spatial_reference(&mut self, reference: &str) {
        self.inferred.settings.geometry.spatial_reference = Some(reference.to_owned());
    }

    /// An error about the table as a whole.
    pub fn refuse(&self, why: &str) -> Error {
        refusal(self.context, &self.source, why)
    }

    pub fn columns(&self) -> &[Field] {
        &self.inferred.settings.definition.fields
    }

    /// The column that the step's setting `key` names, in any case.
    pub fn column(&self, key: &str, name: &str) -> Result<Field> {
        if let Some(index) = self.inferred.settings.definition.position(name) {
            return Ok(self.columns()[index].clone());
        }
        if self.inferred.has_feature_ids && name.eq_ignore_ascii_case("id") {
            return Ok(Field::new("id", Type::String));
        }
        let names: Vec<_> = self
            .columns()
            .iter()
            .map(|field| field.name.as_str())
            .collect();
        let mut message = format!("{}: {}", self.source, unknown_name("column", name, &names));
        if self.inferred.settings.format.header == Some(true) {
            message += "\n    The first row names the columns, so remove any title above them.";
        }
        Err(self.context.section.error(key, message))
    }

    /// Replaces the type that was inferred for a column. `key` is the setting that states it.
    pub fn set_type(&mut self, key: &str, name: &str, kind: &Type) -> Result<()> {
        let mut field = self.column(key, name)?;
        if field.kind != *kind {
            field = with_type(field, kind.clone());
        }
        let definition = &mut self.inferred.settings.definition;
        match definition.position(&field.name) {
            Some(index) => definition.fields[index] = field,
            None => definition.fields.push(field),
        }
        Ok(())
    }

    /// Reads the columns `fields`, in that order and as the types that they have now, and has `prepare` make of them what
    /// the step consults. Each refresh does the same again.
    pub fn load<T: Prepared>(
        self,
        fields: Vec<Field>,
        prepare: impl Fn(RecordBatch) -> Result<T, String> + Send + 'static,
    ) -> Result<Live<T>> {
        let context = self.context;
        let key = self.source.key();
        let mut loader = Loader {
            source: self.source,
            reader: Reader::new(self.inferred.settings, fields, self.purpose),
            prepare: Box::new(prepare),
        };
        let digest = self.content.digest();
        let table = loader
            .load(self.content)
            .map_err(|why| context.section.error(key, why))?;
        if table.row_count() == 0 {
            log::warn(format_args!(
                "{}: {} has no rows",
                context.section.key(key),
                loader.source
            ));
        }
        Ok(Live::start(table, digest, loader, self.refresh, context))
    }
}

fn infer(
    purpose: Purpose,
    source: &Source,
    content: &Content,
    feed: &Settings,
) -> Result<InferredTable, String> {
    let mut feed = feed.clone();
    if purpose == Purpose::Fences {
        if let Source::File(path) = source
            && let Some(advice) = foreign::advice(path, &content.bytes)
        {
            return Err(advice);
        }
        // One coastline may be longer than any of the feed's records, and its measures do not matter.
        feed.limits = Limits {
            record_bytes: Limits::RECORD_BYTES_MAX,
            message_bytes: Limits::MESSAGE_BYTES_MAX,
            ..Limits::default()
        };
        feed.geometry.drop_m = Some(true);
    }
    let inferred = match &content.fields {
        None => infer_table(&feed, &content.bytes).map_err(|error| explain(&error))?,
        Some(fields) => {
            let mut settings = table_settings(&feed, FormatType::Json);
            settings.definition.fields = fields.clone();
            InferredTable {
                settings,
                has_feature_ids: false,
            }
        }
    };
    if inferred.settings.definition.fields.is_empty() {
        return Err("it is empty, so it has no columns".into());
    }
    Ok(inferred)
}

fn refusal(context: &StepContext, source: &Source, why: &str) -> Error {
    let message = format!("{source}: {why}");
    context.section.error(source.key(), message)
}

fn explain(error: &SettingError) -> String {
    match error.key.as_str() {
        "format.encoding" => NOT_TEXT.into(),
        key if key.starts_with("limits.") => error.to_string(),
        _ => without_advice_for_feeds(&error.message).into(),
    }
}
