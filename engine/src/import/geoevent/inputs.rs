//! Turns a GeoEvent input into a feed file.
//!
//! An input has a transport, which becomes `[source]`, and an adapter, which becomes `[format]`,
//! `[geometry]` and `[definition]`. Only inputs with the Text adapter are imported.

use std::collections::BTreeMap;

use geosluice_parse::{Definition, Field, Type};
use roxmltree::Node;
use toml::{Table, Value};

use super::definitions::ImportedDefinition;
use super::{Imported, children, label, listed};
use crate::plan::definition::definition_keys;

const TEXT_ADAPTER: &str = "com.esri.ges.adapter.inbound/Text/";

/// The adapter or the transport of an input.
struct Component<'a> {
    /// Says which kind of adapter or transport it is.
    uri: &'a str,
    /// Reading a property removes it, so those that remain at the end are reported to the user.
    unread: BTreeMap<&'a str, &'a str>,
}

impl<'a> Component<'a> {
    fn read(input: Node<'a, '_>, element_name: &'static str) -> Self {
        let mut uri = "";
        let mut unread = BTreeMap::new();
        if let Some(node) = children(input, element_name).next() {
            uri = node.attribute("uri").unwrap_or_default();
            for property in listed(node, "properties", "property") {
                if let Some(name) = property.attribute("name")
                    && let Some(value) = property.text()
                {
                    unread.insert(name, value);
                }
            }
        }
        Self { uri, unread }
    }

    fn take_trimmed(&mut self, name: &str) -> Option<&'a str> {
        self.take(name).map(str::trim)
    }

    /// An empty value counts as none.
    fn take(&mut self, name: &str) -> Option<&'a str> {
        self.unread.remove(name).filter(|value| !value.is_empty())
    }

    fn take_flag(&mut self, name: &str) -> bool {
        self.take(name)
            .is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// Takes the first property whose name contains one of `words`. Esri does not publish the names
    /// of the Kafka transport's properties.
    fn take_containing(&mut self, words: &[&str]) -> Option<&'a str> {
        let has_word = |name: &str| words.iter().any(|word| name.to_lowercase().contains(word));
        let name = self.unread.keys().copied().find(|name| has_word(name))?;
        self.take_trimmed(name)
    }
}

/// A table of those keys that have a value.
fn table<'a>(keys: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Table {
    keys.into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
        .collect()
}

pub fn import(input: Node, definitions: &[ImportedDefinition], imported: &mut Imported) {
    let label = label(input);
    let mut adapter = Component::read(input, "adapter");
    let mut transport = Component::read(input, "transport");
    if !adapter.uri.starts_with(TEXT_ADAPTER) {
        imported.notes.push(format!(
            "the input `{label}` is not imported: its adapter is {}, and only the Text adapter \
             is supported",
            adapter.uri
        ));
        return;
    }

    let mut notes = Vec::new();
    let name = imported.unique_name(label, "feed");
    let mut feed = table([("name", Some(name.as_str()))]);
    feed.insert(
        "source".into(),
        source_table(&mut transport, &mut notes).into(),
    );
    feed.insert("format".into(), format_table(&mut adapter).into());
    let geometry = geometry_table(&mut adapter);
    let builds_geometry = geometry.contains_key("x");
    if !geometry.is_empty() {
        feed.insert("geometry".into(), geometry.into());
    }
    let definition = definition_text(&mut adapter, definitions, builds_geometry, &mut notes);
    let text = format!("{feed}\n[definition]\n{definition}");
    imported.files.push((format!("{name}.toml"), text));

    let mut unread: Vec<_> = adapter.unread.into_keys().collect();
    unread.extend(transport.unread.into_keys());
    if !unread.is_empty() {
        notes.push(format!(
            "these properties are not imported: {}",
            unread.join(", ")
        ));
    }
    for note in notes {
        imported.notes.push(format!("the input `{label}`: {note}"));
    }
}

fn source_table(transport: &mut Component, notes: &mut Vec<String>) -> Table {
    let is_kafka = transport.uri.to_lowercase().contains("kafka");
    if !is_kafka {
        // The note below stands for all of its properties.
        transport.unread.clear();
    }
    let brokers = transport.take_containing(&["bootstrap", "broker"]);
    let topics = transport.take_containing(&["topic"]);
    let group_id = transport.take_containing(&["group"]);
    let has_only_brokers = topics.is_none() && group_id.is_none();
    if brokers.is_none() || has_only_brokers {
        notes.push(format!(
            "its transport is {}; set source.brokers and source.topics",
            transport.uri
        ));
    }
    let mut source = table([
        ("brokers", brokers),
        ("topics", topics),
        ("group_id", group_id),
    ]);
    if let Some(text) = transport.take_containing(&["consumers", "threads"])
        && let Ok(count) = text.parse::<u8>()
        && count > 0
    {
        source.insert("consumers".into(), count.into());
    }
    source
}

fn format_table(adapter: &mut Component) -> Table {
    let mut format = table([
        ("field_separator", adapter.take("AttributeSeparator")),
        ("record_separator", adapter.take("MessageSeparator")),
        ("date_format", adapter.take_trimmed("CustomDateFormat")),
        ("locale", adapter.take_trimmed("LocaleForNumberFormatter")),
    ]);
    format.insert("trim".into(), true.into());
    if !format.contains_key("date_format") {
        format.insert("epoch_millis".into(), true.into());
    }
    format
}

fn geometry_table(adapter: &mut Component) -> Table {
    // These are taken even if they are not used, so that no note lists them.
    let axes = [
        ("x", adapter.take_trimmed("XGeometryField")),
        ("y", adapter.take_trimmed("YGeometryField")),
        ("z", adapter.take_trimmed("ZGeometryField")),
    ];
    let mut geometry = if adapter.take_flag("BuildGeometryFromFields") {
        table(axes)
    } else {
        Table::new()
    };
    if let Some(reference) = adapter.take_trimmed("SpatialReferenceField") {
        let value = match reference.parse() {
            Ok(wkid) => Value::Integer(wkid),
            Err(_) => reference.into(),
        };
        geometry.insert("spatial_reference".into(), value);
    }
    geometry
}

/// The lines of `[definition]`. With none, the feed infers its definition.
fn definition_text(
    adapter: &mut Component,
    definitions: &[ImportedDefinition],
    builds_geometry: bool,
    notes: &mut Vec<String>,
) -> String {
    let creates_definition = adapter.take_flag("CreateFixedGeoEventDefinitions");
    let has_name_column = adapter.take_flag("IncomingDataContainsGeoEventDefinition");
    let existing_name = adapter.take_trimmed("ExistingFixedGeoEventDefinitionName");
    let new_name = adapter.take_trimmed("NewFixedGeoEventDefinitionName");
    let name = if creates_definition {
        new_name.unwrap_or_default()
    } else {
        existing_name.unwrap_or_default()
    };
    if has_name_column {
        notes.push(
            "its first column names a GeoEvent definition, and is imported as an ordinary \
             field; use a separate topic and feed for each definition"
                .into(),
        );
    }
    let Some(found) = find_definition(definitions, name) else {
        if !creates_definition {
            notes.push(format!(
                "the export has no definition `{name}`, so one will be inferred"
            ));
        }
        return String::new();
    };

    let mut fields = found.definition.fields.clone();
    if builds_geometry {
        // A geometry that is built from other fields has no column in the text.
        fields.retain(|field| field.kind != Type::Geometry);
    }
    if has_name_column {
        fields.insert(0, Field::new("definition_name", Type::String));
    }
    if fields == found.definition.fields {
        return table([("file", Some(found.file.as_str()))]).to_string();
    }
    definition_keys(&Definition {
        fields,
        ..Definition::default()
    })
}

fn find_definition<'a>(
    definitions: &'a [ImportedDefinition],
    name_or_guid: &str,
) -> Option<&'a ImportedDefinition> {
    if name_or_guid.is_empty() {
        return None;
    }
    definitions
        .iter()
        .find(|definition| definition.name == name_or_guid || definition.guid == name_or_guid)
}
