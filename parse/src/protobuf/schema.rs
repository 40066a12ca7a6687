//! Compiles Protobuf schemas, and finds a message type in one.
//!
//! Every error is the end of a message for the user, who has been told which schema it is about.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

use super::built_in;
use crate::settings::{Format, SettingError};

/// The name of a schema that stands in no file.
const UNNAMED: &str = "schema.proto";

/// A compiled `.proto` file, with all that it imports.
#[derive(Clone)]
pub struct ProtoFile(FileDescriptor);

/// One of the message types in such a file.
#[derive(Clone, PartialEq)]
pub struct MessageType(pub(crate) MessageDescriptor);

struct Resolver<Find>(Find);

impl<Find: Fn(&str) -> Option<Result<File, Error>>> FileResolver for Resolver<Find> {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        self.0(name).unwrap_or_else(|| Err(Error::file_not_found(name)))
    }
}

/// Reads the text of a `.proto` file, or its descriptor in Base64, as a registry may give it.
fn open_text(name: &str, text: &str) -> Result<File, Error> {
    let text = text.trim_start_matches('\u{FEFF}');
    let Ok(bytes) = BASE64_STANDARD.decode(text.trim()) else {
        return File::from_source(name, text);
    };
    let file = File::decode_file_descriptor_proto(&bytes[..]).map_err(Error::new)?;
    let mut descriptor = file.file_descriptor_proto().clone();
    descriptor.name = Some(name.to_owned());
    Ok(File::from_file_descriptor_proto(descriptor))
}

impl ProtoFile {
    /// Compiles the file `name`. `import` gives the text of another that it names.
    pub fn compile(
        name: &str,
        text: &str,
        import: impl Fn(&str) -> Option<String> + 'static,
    ) -> Result<Self, String> {
        let own_name = name.to_owned();
        let own_text = text.to_owned();
        Self::link(&[name], move |wanted| {
            let text = if wanted == own_name {
                own_text.clone()
            } else {
                import(wanted)?
            };
            Some(open_text(wanted, &text))
        })
    }

    /// Compiles a schema of a registry. `references` has the text of each file that it imports.
    pub fn from_registry(text: &str, references: HashMap<String, String>) -> Result<Self, String> {
        let mut name = UNNAMED.to_owned();
        while references.contains_key(&name) {
            name.insert(0, '_');
        }
        Self::compile(&name, text, move |wanted| references.get(wanted).cloned())
    }

    /// Reads what `protoc --descriptor_set_out` writes, or returns `None` if the bytes are no such set.
    pub fn from_descriptor_set(bytes: &[u8]) -> Option<Result<Self, String>> {
        let files = FileDescriptorSet::decode(bytes).ok()?.file;
        let names: Vec<_> = files
            .iter()
            .map(|file| file.name.clone())
            .collect::<Option<_>>()?;
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        if names.is_empty() {
            return None;
        }
        Some(Self::link(&names, move |wanted| {
            let file = files.iter().find(|file| file.name() == wanted)?;
            Some(Ok(File::from_file_descriptor_proto(file.clone())))
        }))
    }

    /// The last of `names` is the file itself.
    fn link(
        names: &[&str],
        find: impl Fn(&str) -> Option<Result<File, Error>> + 'static,
    ) -> Result<Self, String> {
        let mut resolver = ChainFileResolver::new();
        resolver.add(Resolver(find));
        resolver.add(GoogleFileResolver::new());
        resolver.add(Resolver(|name: &str| {
            Some(File::from_source(name, &built_in::source(name)?))
        }));
        let mut compiler = Compiler::with_file_resolver(resolver);
        // The debug form of an error has its file, line and column.
        compiler
            .open_files(names)
            .map_err(|error| format!("{error:?}"))?;
        let own_name = names.last().copied().unwrap_or_default();
        let file = compiler.descriptor_pool().get_file_by_name(own_name);
        file.map(Self)
            .ok_or_else(|| format!("`{own_name}` is not a valid name for a .proto file"))
    }

    /// A text for `format.schema` that needs no other file: the descriptor set, in Base64.
    pub fn to_setting(&self) -> String {
        let pool = self.0.parent_pool();
        let mut file: Vec<_> = pool.file_descriptor_protos().cloned().collect();
        file.sort_by_key(|file| file.name() == self.0.name());
        BASE64_STANDARD.encode(FileDescriptorSet { file }.encode_to_vec())
    }

    /// Reads `format.schema`, which is the text of a `.proto` file or what `to_setting` gives.
    pub fn from_setting(text: &str) -> Result<Self, String> {
        let bytes = BASE64_STANDARD.decode(text.trim()).unwrap_or_default();
        Self::from_descriptor_set(&bytes).unwrap_or_else(|| Self::compile(UNNAMED, text, |_| None))
    }

    /// The type with this name, with or without its package. With no name, the file must have only one.
    pub fn message(&self, name: Option<&str>) -> Result<MessageType, String> {
        let pool = self.0.parent_pool();
        let name = name.map(|name| name.trim().trim_start_matches('.'));
        if let Some(exact) = name.and_then(|name| pool.get_message_by_name(name)) {
            return Ok(MessageType(exact));
        }
        let mut found: Vec<_> = match name {
            Some(name) => {
                let suffix = format!(".{name}");
                let has_name = |message: &MessageDescriptor| message.full_name().ends_with(&suffix);
                pool.all_messages().filter(has_name).collect()
            }
            None => self.0.messages().collect(),
        };
        if found.len() == 1 {
            return Ok(MessageType(found.remove(0)));
        }
        if found.is_empty() {
            found.extend(self.0.messages());
        }
        let names: Vec<_> = found
            .iter()
            .take(20)
            .map(MessageDescriptor::full_name)
            .collect();
        Err(format!(
            "name one of the schema's message types: {}",
            names.join(", ")
        ))
    }

    /// The type at Confluent's message indexes, which count the file's types and then the nested ones.
    pub fn message_at(&self, indexes: &[usize]) -> Option<MessageType> {
        let (first, nested) = indexes.split_first()?;
        let mut message = self.0.messages().nth(*first)?;
        for &index in nested {
            let child = message.child_messages().nth(index)?;
            message = child;
        }
        Some(MessageType(message))
    }
}

impl MessageType {
    /// The type that `format.schema` and `format.message` name.
    pub(crate) fn of_format(format: &Format) -> Result<Self, SettingError> {
        let schema_error = |why| SettingError::new("format.schema", why);
        let Some(text) = &format.schema else {
            let advice =
                "name a .proto file or a descriptor set, such as schema = { file = \"fix.proto\" }";
            return Err(schema_error(advice.into()));
        };
        let file = ProtoFile::from_setting(text).map_err(schema_error)?;
        file.message(format.message.as_deref())
            .map_err(|why| SettingError::new("format.message", why))
    }

    /// Whether it has this name, with or without its package.
    pub fn is_named(&self, name: &str) -> bool {
        let name = name.trim().trim_start_matches('.');
        let package = self.0.full_name().strip_suffix(name);
        package.is_some_and(|package| package.is_empty() || package.ends_with('.'))
    }
}
