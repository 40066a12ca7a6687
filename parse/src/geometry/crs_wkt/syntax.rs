//! Splits the WKT of a reference system into its nodes, such as `UNIT["metre",1]`.
//!
//! A node is a keyword and a list of values in brackets. A value is a quoted text, a bare word or
//! another node. The nodes are kept in a flat list, so that deep nesting needs no recursion.

use std::ops::Range;

pub(super) struct WktNode {
    /// It is in upper case.
    pub keyword: String,
    /// The index of the node that this is a value of.
    pub parent: Option<usize>,
    /// Where each value stands in the text, without its quotes. A nested node has its keyword here.
    pub values: Vec<Range<usize>>,
}

/// The nodes in the order in which they open, or `None` if the text is malformed.
///
/// There may be several at the top, since Esri writes a compound system as two.
pub(super) fn parse_nodes(text: &str) -> Option<Vec<WktNode>> {
    let skip_spaces = |from: usize| text.len() - text[from..].trim_ascii_start().len();
    let mut nodes: Vec<WktNode> = Vec::new();
    let mut open_node: Option<usize> = None;
    let mut position = 0;
    loop {
        position = skip_spaces(position);
        let is_quoted = text[position..].starts_with('"');
        let value = if is_quoted {
            quoted_text(text, position)?
        } else {
            bare_word(text, position)?
        };
        position = skip_spaces(value.end + usize::from(is_quoted));
        if let Some(parent) = open_node {
            nodes[parent].values.push(value.clone());
        }

        let is_keyword = !is_quoted && text[position..].starts_with(['[', '(']);
        if is_keyword {
            nodes.push(WktNode {
                keyword: text[value].to_ascii_uppercase(),
                parent: open_node,
                values: Vec::new(),
            });
            open_node = Some(nodes.len() - 1);
            position += 1;
            continue;
        }
        while text[position..].starts_with([']', ')']) {
            open_node = nodes[open_node?].parent;
            position = skip_spaces(position + 1);
        }
        match text.as_bytes().get(position) {
            Some(b',') => position += 1,
            None if open_node.is_none() => return Some(nodes),
            _ => return None,
        }
    }
}

/// What stands between the quote at `start` and the closing one. A doubled quote does not close.
fn quoted_text(text: &str, start: usize) -> Option<Range<usize>> {
    let mut end = start + 1;
    loop {
        end += text[end..].find('"')?;
        if !text[end + 1..].starts_with('"') {
            return Some(start + 1..end);
        }
        end += 2;
    }
}

/// The keyword, number or date at `start`.
fn bare_word(text: &str, start: usize) -> Option<Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.+-:".contains(byte);
    let len = text[start..].bytes().take_while(is_in_word).count();
    if len == 0 {
        return None;
    }
    Some(start..start + len)
}
