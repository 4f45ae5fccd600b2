//! Keeps a form that was open for a while from undoing what someone else has changed since.
//!
//! Every form carries the values that it was opened with, so a save can tell what its own user changed.

use std::collections::BTreeSet;

use tidemark_service::Error;

use super::Fields;

pub const OPENED_WITH: &str = "_opened_with";
/// Names a field whose values are ticked one by one.
const LIST: &str = "_list";
const LONGEST_QUOTE: usize = 80;

impl Fields {
    /// What a form that shows these fields sends back as [`OPENED_WITH`].
    pub fn opened_with(&self) -> Option<String> {
        match self.posted {
            true => self.given(OPENED_WITH).map(str::to_owned),
            false => Some(self.as_start().encoded()).filter(|fields| !fields.is_empty()),
        }
    }

    fn as_start(&self) -> Self {
        self.lists.iter().fold(self.clone(), |start, name| start.also(LIST, name))
    }

    /// Takes in what others have changed since the form was opened. `stored` is the form as it would open now.
    ///
    /// A field that both changed, to different values, is refused once. Saving again then replaces the other's value.
    pub fn catch_up(&mut self, stored: &Self) -> Result<(), Error> {
        let Some(opened) = self.given(OPENED_WITH).map(|fields| Self::parse(fields.as_bytes())) else { return Ok(()) };
        let (mut start, mut clash) = (stored.as_start(), None);
        let names: BTreeSet<_> = opened.names().chain(stored.names()).filter(|name| *name != LIST).collect();
        for name in names {
            let [was, mine, theirs] = [&opened, &*self, stored].map(|fields| values(fields, name));
            if theirs == was || theirs == mine {
                continue;
            }
            // A box that is not ticked sends nothing, whichever way "off" was written.
            let unticked = !self.has(name) && was.contains("false");
            if opened.all(LIST).chain(stored.lists.iter().map(String::as_str)).any(|list| list == name) {
                self.replace(name, &(&theirs | &(&mine - &was)) - &(&was - &mine));
            } else if mine == was || unticked {
                self.replace(name, stored.all(name).map(str::to_owned));
            } else if self.has(name) && clash.is_none() {
                clash = Some(Error::invalid(name, changed_meanwhile(stored.get(name))));
            } else if self.has(name) {
                // Its turn to be asked about comes at the next save.
                start.replace(name, was);
            }
        }
        self.replace(OPENED_WITH, [start.encoded()]);
        clash.map_or(Ok(()), Err)
    }
}

/// Browsers send a line break as CRLF, and an empty field says the same as none.
fn values(fields: &Fields, name: &str) -> BTreeSet<String> {
    fields.all(name).filter(|value| !value.is_empty()).map(|value| value.replace("\r\n", "\n")).collect()
}

fn changed_meanwhile(theirs: &str) -> String {
    let change = match theirs {
        "" => "cleared this".to_owned(),
        long if long.chars().count() > LONGEST_QUOTE => "changed this".to_owned(),
        short => format!("changed this to “{short}”"),
    };
    format!("Someone {change} while the form was open. Nothing is saved yet. Save again to replace it with yours.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(fields: &str) -> Fields {
        let add = |form: Fields, (name, value): (String, String)| match name.as_str() {
            "tick" => form.also(&name, value),
            _ => form.with(&name, value),
        };
        url::form_urlencoded::parse(fields.as_bytes()).into_owned().fold(Fields::default(), add)
    }

    fn sent(opened: &str, mine: &str) -> Fields {
        Fields::parse(mine.as_bytes()).with_some(OPENED_WITH, shown(opened).opened_with())
    }

    #[test]
    fn each_keeps_what_they_changed() {
        for (opened, mine, theirs, saved) in [
            ("a=1&b=1", "a=2&b=1", "a=1&b=3", "a=2&b=3"),
            ("a=1&role=admin", "a=2&role=admin", "a=1&role=", "a=2&role="),
            ("a=1&role=admin", "a=2&role=admin", "a=1", "a=2"),
            ("a=1", "a=2&role=", "a=1&role=admin", "a=2&role=admin"),
            ("a=1", "a=2", "a=2", "a=2"),
            ("a=1&box=false", "a=2", "a=1&box=true", "a=2&box=true"),
            ("a=1&box=true", "a=1", "a=2&box=true", "a=2"),
            ("sql=x%0Ay", "sql=x%0D%0Ay", "sql=z", "sql=z"),
            ("tick=1&tick=2", "tick=1&tick=3", "tick=2&tick=4", "tick=3&tick=4"),
            ("tick=1", "tick=1&tick=2", "", "tick=2"),
        ] {
            let mut form = sent(opened, mine);
            form.catch_up(&shown(theirs)).unwrap();
            form.replace(OPENED_WITH, []);
            assert_eq!(form.encoded(), saved, "opened {opened}, mine {mine}, theirs {theirs}");
        }
    }

    #[test]
    fn each_field_that_both_changed_is_refused_once() {
        let (mut form, theirs) = (sent("a=1&b=1", "a=2&b=2"), shown("a=3&b=3"));
        let refused = [(); 3].map(|()| form.catch_up(&theirs).err().map(|error| error.field().unwrap().0.to_owned()));
        assert_eq!(refused, [Some("a".to_owned()), Some("b".to_owned()), None]);
        assert_eq!([form.get("a"), form.get("b")], ["2", "2"]);
    }
}
