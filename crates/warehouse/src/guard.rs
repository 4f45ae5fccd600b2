//! Refuses SQL that is plainly not one reading query, and keeps a part of a query in its place.
//!
//! The warehouse has the last word on what is a write: see `duck::session` and `postgres`.

use jiff::Timestamp;

use crate::tokens::{Kind, Token, quoted_name, tokens};

/// In bytes.
pub const LONGEST_SQL: usize = 64 * 1024;

const QUERY_WORDS: [&str; 10] =
    ["select", "with", "from", "values", "table", "pivot", "unpivot", "describe", "summarize", "show"];

/// The SQL with that time in place of each `{{now}}`.
pub fn with_now(sql: &str, now: Timestamp) -> String {
    let now = timestamptz(now);
    tokens(sql).map(|token| if token.kind == Kind::Now { &now } else { token.text }).collect()
}

pub fn uses_now(sql: &str) -> bool {
    tokens(sql).any(|token| token.kind == Kind::Now)
}

pub(crate) fn timestamptz(at: Timestamp) -> String {
    format!("CAST('{}+00' AS TIMESTAMPTZ)", at.strftime("%F %T%.f"))
}

/// One query, without its comments and closing semicolon, so that it can stand in brackets.
pub(crate) fn query(sql: &str) -> Result<String, String> {
    let mut tokens = checked_tokens(sql)?;
    while tokens.pop_if(|token| !token.is_code() || token.is(";")).is_some() {}
    if tokens.iter().any(|token| token.is(";")) {
        return Err("only one statement can be run at a time".into());
    }
    match tokens.iter().find(|token| token.is_code() && !token.is("(")) {
        None => Err("the SQL is empty".into()),
        Some(first) if starts_query(first) => Ok(without_comments(&tokens)),
        Some(first) => Err(format!("only a query that reads, such as SELECT, can be run, not {:.40}", first.text)),
    }
}

/// One expression, without its comments and in brackets.
pub(crate) fn expression(sql: &str) -> Result<String, String> {
    let tokens = checked_tokens(sql)?;
    let mut depth = 0;
    for token in &tokens {
        depth += nesting(token);
        if token.is(";") || token.is(",") && depth == 0 {
            return Err(format!("this must be one expression, with no \"{}\"", token.text));
        }
    }
    match tokens.iter().find(|token| token.is_code()) {
        None => Err("this is empty".into()),
        Some(first) if first.is("where") => Err("leave out the word WHERE".into()),
        Some(_) => Ok(format!("({})", without_comments(&tokens))),
    }
}

/// Whether the expression calls a function that could be an aggregate, and no window function, which would see
/// only the aggregated row.
pub(crate) fn may_aggregate(expression: &str) -> bool {
    let code: Vec<Token> = tokens(expression).filter(Token::is_code).collect();
    let (mut depth, mut subquery_depth, mut calls) = (0, None, false);
    for (token, next) in code.iter().zip(code.iter().skip(1)) {
        depth += nesting(token);
        subquery_depth = subquery_depth.filter(|outer| depth >= *outer);
        if token.is("(") && starts_query(next) {
            subquery_depth.get_or_insert(depth);
        }
        if token.is(")") && next.is("over") && subquery_depth.is_none() {
            return false;
        }
        calls |= token.name().is_some() && next.is("(");
    }
    calls
}

/// A table's dotted name with each part in quotes. `bare` spells the parts that came without.
pub(crate) fn table_name(name: &str, bare: fn(&str) -> String) -> Result<String, String> {
    let tokens = checked_tokens(name)?;
    let part = |tokens: &[Token]| {
        let text: String = tokens.iter().map(|token| token.text).collect();
        let code: Vec<&Token> = tokens.iter().filter(|token| token.is_code()).collect();
        match code[..] {
            [only] if only.kind == Kind::QuotedName => Ok(only.text.to_owned()),
            [_, ..] if text.chars().all(|letter| letter.is_alphanumeric() || "_-$ ".contains(letter)) => {
                Ok(quoted_name(&bare(text.trim())))
            }
            _ => Err("this must be a table's name, such as orders, sales.orders or \"Orders (EU)\"".to_owned()),
        }
    };
    Ok(tokens.split(|token| token.is(".")).map(part).collect::<Result<Vec<_>, _>>()?.join("."))
}

/// Whether the name is on a list in which a closing `*` stands for any ending.
pub(crate) fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.strip_suffix('*').map_or(name == *entry, |start| name.starts_with(start)))
}

pub(crate) fn refusal(name: &str) -> String {
    format!("{name} is not allowed: a query can only read the warehouse's own data")
}

fn starts_query(token: &Token) -> bool {
    QUERY_WORDS.iter().any(|word| token.is(word))
}

pub(crate) fn nesting(token: &Token) -> i32 {
    match token.text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

fn without_comments(tokens: &[Token]) -> String {
    let plain = |token: &Token| token.is_code() || token.kind == Kind::Space && token.text.is_ascii();
    tokens.iter().map(|token| if plain(token) { token.text } else { " " }).collect::<String>().trim().to_owned()
}

fn checked_tokens(sql: &str) -> Result<Vec<Token<'_>>, String> {
    if sql.len() > LONGEST_SQL {
        return Err(format!("SQL can be at most {} KB long", LONGEST_SQL / 1024));
    }
    if sql.contains('\0') {
        return Err("SQL cannot hold a NUL character".into());
    }
    let all: Vec<Token> = tokens(sql).collect();
    let mut open = Vec::new();
    for token in &all {
        match token.text {
            text if token.kind == Kind::Unclosed => {
                return Err(format!("a quote or comment is not closed: {text:.40}"));
            }
            "(" => open.push(")"),
            "[" => open.push("]"),
            "{" => open.push("}"),
            ")" | "]" | "}" if open.pop() != Some(token.text) => {
                return Err(format!("a \"{}\" has no opening bracket", token.text));
            }
            "$" | "\\" => return Err(format!("\"{}\" can only stand in a string or a name", token.text)),
            _ => {}
        }
    }
    if let Some(missing) = open.pop() {
        return Err(format!("a closing \"{missing}\" is missing"));
    }
    // Both spellings would let the warehouse read other names than the ones seen here.
    if all.windows(3).any(|run| run[0].is("u") && run[1].is("&") && run[2].kind == Kind::QuotedName) {
        return Err("names cannot be written with U& escapes".into());
    }
    let code: Vec<&Token> = all.iter().filter(|token| token.is_code()).collect();
    let escapes = |token: &Token| token.kind == Kind::String && token.text.starts_with(['e', 'E']);
    if code.windows(2).any(|pair| escapes(pair[0]) && pair[1].text.starts_with('\'')) {
        return Err("join an E'…' string to the next string with ||".into());
    }
    Ok(all)
}
