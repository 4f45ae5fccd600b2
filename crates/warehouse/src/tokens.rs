//! Splits SQL far enough to tell code from strings and comments, by the rules that DuckDB and PostgreSQL share.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Space,
    Comment,
    Word,
    QuotedName,
    String,
    Now,
    Symbol,
    /// A quote or comment that runs off the end.
    Unclosed,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Space | Kind::Comment)
    }

    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// What the token could name, in lower case. DuckDB takes a string for a name in places.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_lowercase()),
            Kind::QuotedName | Kind::String => Some(self.unquoted().to_lowercase()),
            _ => None,
        }
    }

    pub fn unquoted(&self) -> String {
        let between = |quote| self.text.strip_prefix(quote)?.strip_suffix(quote);
        (between('"').map(|name| name.replace("\"\"", "\"")))
            .or_else(|| between('\'').map(|text| text.replace("''", "'")))
            .unwrap_or_else(|| self.text.to_owned())
    }
}

pub fn tokens(mut sql: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let (kind, length) = first_token(sql, sql.chars().next()?).unwrap_or((Kind::Unclosed, sql.len()));
        let (text, rest) = sql.split_at(length);
        sql = rest;
        Some(Token { kind, text })
    })
}

/// Whether the two differ in nothing but comments, white space and a closing semicolon.
pub fn same_statement(one: &str, other: &str) -> bool {
    essentials(one) == essentials(other)
}

/// The code, with a space wherever closing the gap would make one number or operator of two.
fn essentials(sql: &str) -> Vec<&str> {
    let is_digit = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let is_operator = |text: &str| text.len() == 1 && "<>=!|&~^*/%:@#?".contains(text);
    let (mut code, mut after_gap) = (Vec::<&str>::new(), false);
    for token in tokens(sql) {
        if token.is_code() {
            let would_join = |last: &&str| {
                is_digit(last) && (is_digit(token.text) || token.kind == Kind::Word)
                    || is_operator(last) && is_operator(token.text)
            };
            if after_gap && code.last().is_some_and(would_join) {
                code.push(" ");
            }
            code.push(if token.kind == Kind::Now { "{{now}}" } else { token.text });
        }
        after_gap = !token.is_code();
    }
    while code.pop_if(|last| *last == ";").is_some() {}
    code
}

pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quoted_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn first_token(sql: &str, first: char) -> Option<(Kind, usize)> {
    let run = |belongs: fn(char) -> bool| sql.find(|next| !belongs(next)).unwrap_or(sql.len());
    if let Some(length) = now_length(sql) {
        return Some((Kind::Now, length));
    }
    Some(match sql.as_bytes() {
        [b'-', b'-', ..] => (Kind::Comment, run(|next| !matches!(next, '\n' | '\r'))),
        [b'/', b'*', ..] => (Kind::Comment, comment_length(sql)?),
        [b'"', ..] => (Kind::QuotedName, quoted_length(sql, false)?),
        [b'\'', ..] => (Kind::String, quoted_length(sql, false)?),
        [b'e' | b'E', b'\'', ..] => (Kind::String, 1 + quoted_length(&sql[1..], true)?),
        [b'$', ..] => match dollar_tag(sql) {
            Some(tag) => (Kind::String, sql[tag.len()..].find(tag)? + 2 * tag.len()),
            None => (Kind::Symbol, 1),
        },
        _ if first.is_whitespace() => (Kind::Space, run(char::is_whitespace)),
        _ if starts_word(first) => (Kind::Word, run(|next| starts_word(next) || matches!(next, '0'..='9' | '$'))),
        _ => (Kind::Symbol, first.len_utf8()),
    })
}

fn starts_word(letter: char) -> bool {
    letter.is_ascii_alphabetic() || letter == '_' || !(letter.is_ascii() || letter.is_whitespace())
}

/// dbt and Airflow users write `'{{ now }}'`, so that counts too.
fn now_length(sql: &str) -> Option<usize> {
    fn after(sql: &str) -> Option<&str> {
        sql.strip_prefix("{{")?.trim_start().strip_prefix("now")?.trim_start().strip_prefix("}}")
    }
    let rest = match sql.strip_prefix('\'') {
        Some(inside) => after(inside)?.strip_prefix('\'').filter(|rest| !rest.starts_with('\''))?,
        None => after(sql)?,
    };
    Some(sql.len() - rest.len())
}

fn dollar_tag(sql: &str) -> Option<&str> {
    let after = sql[1..].trim_start_matches(|next: char| !next.is_ascii() || next.is_alphanumeric() || next == '_');
    let is_parameter = sql[1..].starts_with(|next: char| next.is_ascii_digit());
    after.strip_prefix('$').filter(|_| !is_parameter).map(|rest| &sql[..sql.len() - rest.len()])
}

fn quoted_length(sql: &str, backslash_escapes: bool) -> Option<usize> {
    let bytes = sql.as_bytes();
    let quote = bytes[0];
    let mut at = 1;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

fn comment_length(sql: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match sql.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::same_statement;

    #[test]
    fn comments_and_white_space_change_no_statement() {
        for (one, other) in [
            ("SELECT a+1 FROM t", "-- why\nSELECT a + 1 /* and /* how */ */\r\n  FROM t;\n"),
            ("SELECT f(a,b)=-1", "SELECT f( a, b ) = -1"),
            ("SELECT {{now}}", "SELECT '{{ now }}'"),
        ] {
            assert!(same_statement(one, other), "{one} and {other}");
        }
    }

    #[test]
    fn any_other_difference_does() {
        for (one, other) in [
            ("SELECT 'a b'", "SELECT 'a  b'"),
            ("SELECT '-- a'", "SELECT '-- b'"),
            ("SELECT \"a b\"", "SELECT \"ab\""),
            ("SELECT a b", "SELECT ab"),
            ("SELECT 1 e3", "SELECT 1e3"),
            ("SELECT 1 2", "SELECT 12"),
            ("SELECT 7 / / 2", "SELECT 7 // 2"),
            ("SELECT 1 -- a\n+ 2", "SELECT 1 -- a + 2"),
        ] {
            assert!(!same_statement(one, other), "{one} and {other}");
        }
    }
}
