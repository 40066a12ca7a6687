//! The words that names are made of, by which a field's meaning is guessed.

/// They are in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Words(Vec<String>);

impl Words {
    /// Splits names at punctuation, at capitals, and before digits that follow a word.
    pub fn of(names: &[String]) -> Self {
        let mut words = Vec::new();
        for name in names {
            let characters: Vec<_> = name.chars().collect();
            let mut word = String::new();
            for (index, &character) in characters.iter().enumerate() {
                if !word.is_empty() && starts_word(&characters, index) {
                    words.push(std::mem::take(&mut word));
                }
                if character.is_alphanumeric() {
                    word.extend(character.to_lowercase());
                }
            }
            words.extend(Some(word).filter(|word| !word.is_empty()));
        }
        // LoRaWAN's end device is the sender itself, and not the end of anything.
        if let Some(index) = words.windows(2).position(|pair| pair == ["end", "device"]) {
            words.remove(index);
        }
        Self(words)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With nothing between them.
    pub fn joined(&self) -> String {
        self.0.concat()
    }

    /// `list` has words with spaces between them.
    pub fn has_any(&self, list: &str) -> bool {
        self.iter().any(|word| is_among(word, list))
    }

    pub fn are_all(&self, list: &str) -> bool {
        self.iter().all(|word| is_among(word, list))
    }

    pub fn without(mut self, list: &str) -> Self {
        self.0.retain(|word| !is_among(word, list));
        self
    }

    /// The others, if one of the words is in the list or ends in one that is, after one of `prefixes`.
    pub fn without_one_of(&self, list: &str, prefixes: &str) -> Option<Self> {
        for (index, word) in self.0.iter().enumerate().rev() {
            let mut others = self.0.clone();
            if is_among(word, list) {
                others.remove(index);
                return Some(Self(others));
            }
            let is_prefix = |prefix: &&str| {
                word.strip_prefix(prefix)
                    .is_some_and(|rest| is_among(rest, list))
            };
            if let Some(prefix) = prefixes.split(' ').find(is_prefix) {
                others[index] = prefix.to_owned();
                return Some(Self(others));
            }
        }
        None
    }
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn starts_word(name: &[char], index: usize) -> bool {
    let before = name[index - 1];
    let own = name[index];
    let is_before_small = name.get(index + 1).is_some_and(|next| next.is_lowercase());
    // `E7` is one word, and `lat1` two.
    let follows_word = index >= 2 && name[index - 2].is_lowercase() && before.is_lowercase();
    !own.is_alphanumeric()
        || (own.is_uppercase() && (!before.is_uppercase() || is_before_small))
        || (own.is_numeric() && follows_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_at_punctuation_and_at_capitals() {
        for (name, words) in [
            ("location-long", "location long"),
            ("locationLong", "location long"),
            ("GPS__LAT", "gps lat"),
            ("GPSTime", "gps time"),
            ("latitudeE7", "latitude e7"),
            ("lat1", "lat 1"),
        ] {
            assert_eq!(Words::of(&[name.into()]).0.join(" "), words);
        }
    }
}
