//! Observes XML's elements as if they were JSON's objects.
//!
//! XML's text has no types, so it is taken for a number or a boolean wherever it reads as one.

use std::collections::HashSet;

use super::observed::{Observed, Observer};
use super::records::FoundRecord;
use crate::format::json::scanner::ScanResult;
use crate::format::xml::Surroundings;
use crate::format::xml::element::Node;

impl Observer<'_> {
    pub fn add_xml_record(&mut self, record: &FoundRecord, observed: &mut Observed) -> ScanResult {
        // The decoder has read both already, so neither can fail.
        let surroundings = Surroundings::of(record.context);
        for members in surroundings.members().unwrap_or_default().iter().rev() {
            self.add_nodes(members.iter(), observed)?;
        }
        let text = String::from_utf8_lossy(record.text);
        self.add_element(&Node::parse(&text).unwrap_or_default(), observed)
    }

    fn add_element(&mut self, element: &Node, observed: &mut Observed) -> ScanResult {
        observed.object_count += 1;
        self.add_nodes(
            element.members.iter().chain(&element.text_member()),
            observed,
        )
    }

    fn add_nodes<'a>(
        &mut self,
        nodes: impl Iterator<Item = &'a Node<'a>>,
        object: &mut Observed,
    ) -> ScanResult {
        let mut seen = HashSet::new();
        for node in nodes {
            let index = self.member_index(node.name.to_owned(), object)?;
            let values = &mut object.members[index].values;
            values.is_repeated |= !seen.insert(index);
            if node.is_empty() {
                continue;
            }
            if node.members.is_empty() {
                values.add_untyped(node.text.trim());
            } else {
                self.add_element(node, values)?;
            }
        }
        Ok(())
    }
}
