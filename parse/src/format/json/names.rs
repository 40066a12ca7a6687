//! Which field each member of an object is. Records mostly repeat one order, so the next name is guessed first.

use std::collections::HashMap;

use super::scanner::{Scanner, Step};
use crate::definition::Field;
use crate::definition::names::{FieldNames, Match};

/// Bounds what a stream of ever new names leaves behind.
const REMEMBERED_BYTES_MAX: usize = 4 << 20;

pub(super) struct Member {
    /// `"name":`, as it was last written.
    written: Vec<u8>,
    /// With flattening, after the names of the objects around it.
    pub name: String,
    pub found: Option<Match>,
    parent: usize,
    next: usize,
}

pub(super) struct Names {
    fields: FieldNames,
    /// The first stands for the object itself.
    members: Vec<Member>,
    places: HashMap<(usize, Vec<u8>), usize>,
    remembered_bytes: usize,
}

impl Names {
    /// The field `hidden` is no member's.
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let object = Member {
            written: Vec::new(),
            name: String::new(),
            found: None,
            parent: usize::MAX,
            next: 0,
        };
        Self {
            fields: FieldNames::new(fields, hidden),
            members: vec![object],
            places: HashMap::new(),
            remembered_bytes: 0,
        }
    }

    pub fn field(&self, name: &str) -> Option<Match> {
        self.fields.find_as_spelt(name)
    }

    pub fn get(&self, member: usize) -> &Member {
        &self.members[member]
    }

    /// Call this between objects.
    #[inline]
    pub fn forget_if_many(&mut self) {
        if self.remembered_bytes > REMEMBERED_BYTES_MAX {
            self.members.truncate(1);
            self.places.clear();
            (self.members[0].next, self.remembered_bytes) = (0, 0);
        }
    }

    /// Reads the name and colon of the member after `previous`, within `parent`.
    #[inline]
    pub fn next(&mut self, scanner: &mut Scanner, parent: usize, previous: usize) -> Step<usize> {
        scanner.peek()?;
        let guess = self.members[previous].next;
        let member = &self.members[guess];
        if member.parent == parent && scanner.text[scanner.at..].starts_with(&member.written) {
            scanner.at += member.written.len();
            return Ok(guess);
        }
        self.members[previous].next = self.look_up(scanner, parent)?;
        Ok(self.members[previous].next)
    }

    #[inline(never)]
    fn look_up(&mut self, scanner: &mut Scanner, parent: usize) -> Step<usize> {
        let mut again = *scanner;
        scanner.string()?;
        scanner.expect(b':')?;
        let key = (parent, scanner.text[again.at..scanner.at].to_vec());
        if let Some(&known) = self.places.get(&key) {
            return Ok(known);
        }
        // No field has so long a name, and a copy for each inner member would cost too much.
        let outer = &self.members[parent].name;
        let name = if parent == 0 {
            again.name()?
        } else {
            format!("{outer:.1000}_{}", again.name()?)
        };
        self.remembered_bytes += 3 * name.len() + 200;
        self.members.push(Member {
            written: key.1.clone(),
            found: self.fields.find(&name),
            name,
            parent,
            next: 0,
        });
        self.places.insert(key, self.members.len() - 1);
        Ok(self.members.len() - 1)
    }

    /// Whether one object has had more different names than any definition could hold.
    pub fn is_swamped(&self) -> bool {
        self.remembered_bytes > 16 * REMEMBERED_BYTES_MAX
    }
}
