//! GeoEvent's text inputs.

use std::collections::BTreeMap;

use geosluice_parse::{Definition, Field, Type};
use roxmltree::Node;
use toml::{Table, Value};

use super::definitions::Known;
use super::{Imported, children, label, listed};
use crate::config::definition::definition_keys;

const TEXT_ADAPTER: &str = "com.esri.ges.adapter.inbound/Text/";

/// The properties of an adapter or a transport that have not been carried over yet.
struct Part<'a> {
    uri: &'a str,
    left: BTreeMap<&'a str, &'a str>,
}

impl<'a> Part<'a> {
    fn of(input: Node<'a, '_>, name: &'static str) -> Self {
        let node = children(input, name).next();
        let properties = node
            .into_iter()
            .flat_map(|node| listed(node, "properties", "property"));
        let left = properties
            .filter_map(|property| Some((property.attribute("name")?, property.text()?)))
            .collect();
        Self {
            uri: node
                .and_then(|node| node.attribute("uri"))
                .unwrap_or_default(),
            left,
        }
    }

    fn take(&mut self, name: &str) -> Option<&'a str> {
        self.left.remove(name).filter(|value| !value.is_empty())
    }

    fn is_on(&mut self, name: &str) -> bool {
        self.take(name)
            .is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// Esri does not publish the Kafka transport's names, so they are known by a word in them.
    fn take_like(&mut self, words: &[&str]) -> Option<&'a str> {
        let name = *self
            .left
            .keys()
            .find(|name| words.iter().any(|word| name.to_lowercase().contains(word)))?;
        self.take(name).map(str::trim)
    }
}

fn table<'a>(keys: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Table {
    keys.into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
        .collect()
}

pub fn import(input: Node, known: &[Known], imported: &mut Imported) {
    let mut adapter = Part::of(input, "adapter");
    let mut transport = Part::of(input, "transport");
    let mut notes = Vec::new();
    if !adapter.uri.starts_with(TEXT_ADAPTER) {
        let why = format!(
            "the input `{}` is not carried over: its adapter is {}, not Text",
            label(input),
            adapter.uri
        );
        return imported.notes.push(why);
    }
    let name = imported.stem(label(input), "feed");
    let mut feed = table([("name", Some(&*name))]);
    feed.insert("source".into(), source(&mut transport, &mut notes).into());
    feed.insert("format".into(), format(&mut adapter).into());
    let geometry = geometry(&mut adapter);
    let definition = definition(&mut adapter, known, geometry.contains_key("x"), &mut notes);
    feed.extend((!geometry.is_empty()).then(|| ("geometry".into(), geometry.into())));
    let left: Vec<_> = adapter
        .left
        .into_keys()
        .chain(transport.left.into_keys())
        .collect();
    notes.extend(
        (!left.is_empty()).then(|| format!("these are not carried over: {}", left.join(", "))),
    );
    imported.notes.extend(
        notes
            .iter()
            .map(|note| format!("the input `{}`: {note}", label(input))),
    );
    imported.files.push((
        format!("{name}.toml"),
        format!("{feed}\n[definition]\n{definition}"),
    ));
}

fn source(transport: &mut Part, notes: &mut Vec<String>) -> Table {
    if !transport.uri.to_lowercase().contains("kafka") {
        transport.left.clear();
    }
    let brokers = transport.take_like(&["bootstrap", "broker"]);
    let mut source = table([
        ("brokers", brokers),
        ("topics", transport.take_like(&["topic"])),
        ("group_id", transport.take_like(&["group"])),
    ]);
    if source.len() < 2 || brokers.is_none() {
        notes.push(format!(
            "its transport is {}; set source.brokers and source.topics",
            transport.uri
        ));
    }
    let consumers = transport
        .take_like(&["consumers", "threads"])
        .and_then(|count| count.parse::<u8>().ok());
    source.extend(
        consumers
            .filter(|&count| count > 0)
            .map(|count| ("consumers".into(), count.into())),
    );
    source
}

fn format(adapter: &mut Part) -> Table {
    let mut format = table([
        ("field_separator", adapter.take("AttributeSeparator")),
        ("record_separator", adapter.take("MessageSeparator")),
        (
            "date_format",
            adapter.take("CustomDateFormat").map(str::trim),
        ),
        (
            "locale",
            adapter.take("LocaleForNumberFormatter").map(str::trim),
        ),
    ]);
    format.insert("trim".into(), true.into());
    format.extend(
        (!format.contains_key("date_format")).then(|| ("epoch_millis".into(), true.into())),
    );
    format
}

fn geometry(adapter: &mut Part) -> Table {
    let is_built = adapter.is_on("BuildGeometryFromFields");
    let axes = [
        ("x", "XGeometryField"),
        ("y", "YGeometryField"),
        ("z", "ZGeometryField"),
    ];
    let mut geometry = table(
        axes.map(|(key, name)| (key, adapter.take(name).map(str::trim).filter(|_| is_built))),
    );
    if let Some(reference) = adapter.take("SpatialReferenceField").map(str::trim) {
        geometry.insert(
            "spatial_reference".into(),
            reference.parse().map_or(reference.into(), Value::Integer),
        );
    }
    geometry
}

/// The keys of `[definition]`.
fn definition(
    adapter: &mut Part,
    known: &[Known],
    is_built: bool,
    notes: &mut Vec<String>,
) -> String {
    let is_new = adapter.is_on("CreateFixedGeoEventDefinitions");
    let is_named = adapter.is_on("IncomingDataContainsGeoEventDefinition");
    let names = [
        adapter.take("ExistingFixedGeoEventDefinitionName"),
        adapter.take("NewFixedGeoEventDefinitionName"),
    ];
    let name = names[usize::from(is_new)].unwrap_or_default().trim();
    let found = known
        .iter()
        .find(|known| !name.is_empty() && [&known.name, &known.guid].contains(&&name.to_owned()));
    if is_named {
        notes.push(
            "its first column names a definition, and becomes a field; give each definition its own topic and feed"
                .into(),
        );
    }
    let Some(found) = found else {
        notes
            .extend((!is_new).then(|| {
                format!("the export has no definition `{name}`, so one will be inferred")
            }));
        return String::new();
    };
    // A geometry that is built from fields takes no column.
    let columns = found
        .definition
        .fields
        .iter()
        .filter(|field| !is_built || field.kind != Type::Geometry)
        .cloned();
    let fields: Vec<_> = is_named
        .then(|| Field::new("definition_name", Type::String))
        .into_iter()
        .chain(columns)
        .collect();
    match fields == found.definition.fields {
        true => table([("file", Some(&*found.file))]).to_string(),
        false => definition_keys(&Definition {
            fields,
            ..Definition::default()
        }),
    }
}
