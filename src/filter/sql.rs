//! A condition's text and parameters.

use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, panic, thread};

use sqlparser::ast::Expr;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{Clause, Filter};
use crate::error::{Error, Result, invalid, require};
use crate::model::Attribute;

const MAX_BYTES: usize = 1 << 20;
/// A chain of operators is a tree as deep as it is long.
const MAX_OPERATORS: usize = 4000;
pub(super) const MAX_DEPTH: usize = 48;
/// So few cannot nest deeply enough to fill the caller's stack.
const FEW_TOKENS: usize = 12;
const STACK_BYTES: usize = 32 << 20;

/// Any other word is a name, so that an attribute can be called `date` or `order`.
const KEYWORDS: [Keyword; 16] = {
    use Keyword::*;
    [AND, ANY, BETWEEN, DISTINCT, ESCAPE, FALSE, FROM, ILIKE, IN, IS, LIKE, NOT, NULL, OR, SOME, TRUE]
};

/// A SQL condition on a record's attributes, such as `taken >= '2008-01-01' AND seller <> ?`.
///
/// Its names and types are checked when it is used. `docs/attributes.md`
/// lists what it can hold.
#[derive(Clone)]
#[must_use]
pub struct Condition {
    pub(super) parsed: Arc<Parsed>,
    pub(super) positional: Vec<Option<Attribute>>,
    pub(super) named: Vec<(String, Option<Attribute>)>,
}

pub(super) struct Parsed {
    text: String,
    pub expression: Expr,
    /// How many `?` it has.
    pub placeholders: usize,
}

#[derive(Debug)]
struct Conditions;

impl Dialect for Conditions {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }

    /// Or a `NOT` that fails to parse would be tried again as a name, at each level.
    fn is_reserved_for_identifier(&self, _: Keyword) -> bool {
        true
    }

    fn supports_in_empty_list(&self) -> bool {
        true
    }
}

impl Condition {
    /// Parses a condition. `?` and `:name` in it stand for values that are bound to it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is not one, or is too long or too deeply nested.
    pub fn parse(text: &str) -> Result<Condition> {
        require!(text.len() <= MAX_BYTES, "a condition is at most {MAX_BYTES} bytes, not {}", text.len());
        require!(!text.trim().is_empty(), "the condition is empty; TRUE passes every record");
        let malformed = |cause: &dyn fmt::Display| invalid!("the condition is malformed: {cause}");
        let tokens = Tokenizer::new(&Conditions, text).tokenize_with_location();
        let (tokens, placeholders) = narrow(tokens.map_err(|cause| malformed(&cause))?)?;
        let is_short = tokens.len() <= FEW_TOKENS;
        let parse = || {
            let mut parser =
                Parser::new(&Conditions).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens);
            parser.parse_expr().and_then(|expression| match parser.peek_token() {
                TokenWithSpan { token: Token::EOF, .. } => Ok(expression),
                more => parser.expected("AND, OR or the end", more),
            })
        };
        let whole = if is_short { parse() } else { on_large_stack(parse)? };
        let expression = whole.map_err(|cause| match cause {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => malformed(&cause),
        })?;
        let parsed = Arc::new(Parsed { text: text.to_owned(), expression, placeholders });
        Ok(Condition { parsed, positional: Vec::new(), named: Vec::new() })
    }

    /// Gives the next `?` its value. Text stays text, whatever it holds.
    pub fn bind(mut self, value: impl Into<Attribute>) -> Condition {
        self.positional.push(Some(value.into()));
        self
    }

    /// Gives each `:name` its value.
    pub fn bind_named(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Condition {
        self.named.push((name.into(), Some(value.into())));
        self
    }
}

/// In a debug build, the parser's frames at the deepest nesting overflow an ordinary thread's stack.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let started = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker =
            started.map_err(|cause| invalid!("no thread can start to parse the condition: {cause}"))?;
        Ok(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

/// Binds values that may be `NULL`, each by its name or else by position.
pub fn bind_all(
    mut condition: Condition,
    values: impl IntoIterator<Item = (Option<String>, Option<Attribute>)>,
) -> Condition {
    for (name, value) in values {
        match name {
            Some(name) => condition.named.push((name, value)),
            None => condition.positional.push(value),
        }
    }
    condition
}

pub(super) fn too_deep() -> Error {
    invalid!("the condition is nested too deeply: the limit is {MAX_DEPTH} levels")
}

/// Leaves the parser only the part of SQL that a condition has, and numbers each `?`.
fn narrow(mut tokens: Vec<TokenWithSpan>) -> Result<(Vec<TokenWithSpan>, usize)> {
    use Token::*;
    tokens.retain(|token| !matches!(token.token, Whitespace(_)));
    let (mut placeholders, mut operators, mut rest) = (0, 0, &mut tokens[..]);
    let mut typed = Vec::new();
    while let Some((TokenWithSpan { token, span }, later)) = rest.split_first_mut() {
        match (&mut *token, later.first().map(|next| &next.token)) {
            (Word(word), _) if KEYWORDS.contains(&word.keyword) => operators += 1,
            (Word(word), Some(LParen)) => {
                let is_of_time = ["year", "date", "extract", "strftime"]
                    .iter()
                    .any(|own| word.value.eq_ignore_ascii_case(own));
                let remedy =
                    if is_of_time { "; write taken >= '2008-01-01' AND taken < '2009-01-01'" } else { "" };
                return Err(invalid!("a condition has no functions, so no {word}(){remedy}"));
            }
            (Word(word), Some(SingleQuotedString(_)))
                if matches!(word.keyword, Keyword::DATE | Keyword::TIMESTAMP) =>
            {
                typed.push(span.start);
            }
            (Word(word), _) => word.keyword = Keyword::NoKeyword,
            (Placeholder(mark), _) if mark == "?" => {
                *mark = format!("?{placeholders}");
                placeholders += 1;
            }
            (Number(..) | SingleQuotedString(_) | Comma | LParen | RParen, _) | (Colon, Some(Word(_))) => {}
            // A sign makes no chain, and a list may have thousands.
            (Minus, Some(Number(..))) if matches!(later.get(1).map(|next| &next.token), Some(Comma)) => {}
            (Eq | DoubleEq | Neq | Lt | LtEq | Gt | GtEq | Plus | Minus | Mul | Div | Mod, _) => {
                operators += 1
            }
            (other, _) => {
                let remedy = match other {
                    Char('\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}') => {
                        "put text in plain single quotes"
                    }
                    Placeholder(_) => "a parameter is ? or :name",
                    Period => "put a name with a dot in double quotes, and text in single ones",
                    _ => "it has comparisons, arithmetic, AND, OR, NOT, IN, BETWEEN, LIKE, IS and ANY",
                };
                return Err(invalid!("a condition cannot hold {:?}; {remedy}", other.to_string()));
            }
        }
        rest = later;
    }
    require!(
        operators <= MAX_OPERATORS,
        "a condition has at most {MAX_OPERATORS} operators; IN takes a long list"
    );
    // Text that is compared with a time is one already.
    tokens.retain(|token| typed.binary_search(&token.span.start).is_err());
    Ok((tokens, placeholders))
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Condition> {
        Condition::parse(text)
    }
}

impl From<Condition> for Filter {
    fn from(condition: Condition) -> Filter {
        Clause::Condition(condition).into()
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Condition) -> bool {
        (&self.parsed.text, &self.positional, &self.named)
            == (&other.parsed.text, &other.positional, &other.named)
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Condition")
            .field(&self.parsed.text)
            .field(&self.positional)
            .field(&self.named)
            .finish()
    }
}
