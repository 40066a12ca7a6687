//! The twin's splitter, which finds the records and fields of delimited text one byte at a time.

use crate::format::delimited::Dialect;

pub(super) struct TextField {
    /// The text without its quotes.
    pub value: Vec<u8>,
    pub is_quoted: bool,
}

pub(super) struct TextRecord {
    /// It is `None` if the record has bad quoting or is too long.
    pub fields: Option<Vec<TextField>>,
    pub raw: Vec<u8>,
}

/// A record is broken. It ends at the first record separator from this position on.
struct BrokenFrom(usize);

struct Splitter<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    record_bytes_max: usize,
    record_start: usize,
    position: usize,
}

pub(super) fn split(text: &[u8], dialect: &Dialect, record_bytes_max: usize) -> Vec<TextRecord> {
    let mut splitter = Splitter {
        text,
        dialect,
        record_bytes_max,
        record_start: 0,
        position: 0,
    };
    let mut records = Vec::new();
    while splitter.position < text.len() {
        records.push(splitter.record());
    }
    records
}

impl Splitter<'_> {
    fn record(&mut self) -> TextRecord {
        self.record_start = self.position;
        let fields = self.fields();
        if let Err(BrokenFrom(position)) = fields {
            self.position = position;
            while !self.ends_record(self.position) {
                self.position += 1;
            }
        }
        let raw = self.text[self.record_start..self.position].to_vec();
        self.position += self.dialect.record.len();
        TextRecord {
            fields: fields.ok(),
            raw,
        }
    }

    fn fields(&mut self) -> Result<Vec<TextField>, BrokenFrom> {
        let mut fields = vec![self.field()?];
        while !self.ends_record(self.position) {
            self.position += self.dialect.field.len();
            fields.push(self.field()?);
        }
        Ok(fields)
    }

    fn field(&mut self) -> Result<TextField, BrokenFrom> {
        let is_quoted = self.is_at_quote();
        let mut value = Vec::new();
        if is_quoted {
            value = self.quoted_value()?;
        }
        while !self.is_at_field_end() {
            if !self.is_at_final_return() {
                value.push(self.text[self.position]);
            }
            self.position += 1;
        }
        if self.position - self.record_start > self.record_bytes_max {
            return Err(BrokenFrom(self.position));
        }
        Ok(TextField { value, is_quoted })
    }

    /// Reads from the opening quote to the closing one, and skips the spaces after it.
    fn quoted_value(&mut self) -> Result<Vec<u8>, BrokenFrom> {
        let opening = self.position;
        let search_end = self
            .text
            .len()
            .min(self.record_start + self.record_bytes_max);
        let mut value = Vec::new();
        loop {
            self.position += 1;
            if self.position >= search_end {
                return Err(BrokenFrom(opening));
            }
            if self.is_at_quote() {
                self.position += 1;
                let is_doubled = self.is_at_quote();
                if !is_doubled {
                    break;
                }
            }
            value.push(self.text[self.position]);
        }
        while !self.is_at_field_end() && self.text[self.position] == b' ' {
            self.position += 1;
        }
        if !self.is_at_field_end() && !self.is_at_final_return() {
            return Err(BrokenFrom(opening));
        }
        Ok(value)
    }

    fn ends_record(&self, position: usize) -> bool {
        position == self.text.len() || self.text[position..].starts_with(&self.dialect.record)
    }

    fn is_at_field_end(&self) -> bool {
        self.ends_record(self.position)
            || self.text[self.position..].starts_with(&self.dialect.field)
    }

    /// Whether this is the carriage return of a CRLF, or one at the very end of the text.
    fn is_at_final_return(&self) -> bool {
        self.dialect.record == b"\n"
            && self.text[self.position] == b'\r'
            && self.ends_record(self.position + 1)
    }

    fn is_at_quote(&self) -> bool {
        self.position < self.text.len() && Some(self.text[self.position]) == self.dialect.quote
    }
}
