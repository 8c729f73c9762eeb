//! The syntax of rules.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};

pub struct Error {
    pub span: Span,
    pub expected: &'static str,
}

pub struct RuleSet {
    /// All up to the parameters, such as `pub fn rewrite`.
    pub head: TokenStream,
    pub context: (Ident, TokenStream),
    pub root: (Ident, TokenStream),
    pub output: TokenStream,
    pub sources: Option<Ident>,
    pub rules: Vec<Rule>,
}

pub struct Rule {
    pub name: Ident,
    pub left: Term,
    pub guard: Option<TokenStream>,
    pub right: Term,
}

/// Either side of a rule.
#[derive(Clone)]
pub enum Term {
    Any,
    Variable(Ident),
    Integer(i64),
    Named(Ident, Box<Term>),
    OneUse(Box<Term>),
    Extractor { name: Ident, binding: Ident },
    Operation { name: Ident, modifiers: Vec<Ident>, extra: Option<TokenStream>, operands: Vec<Term> },
    Block(TokenTree),
}

impl Term {
    pub fn is_constant(&self) -> bool {
        match self {
            Term::Integer(_) => true,
            Term::Extractor { name, .. } => name.to_string().starts_with("Const"),
            Term::Named(_, inner) => inner.is_constant(),
            _ => false,
        }
    }
}

struct Cursor {
    /// In reverse, so that the next token is the last.
    tokens: Vec<TokenTree>,
    span: Span,
}

impl Cursor {
    fn new(tokens: TokenStream, span: Span) -> Self {
        let mut tokens: Vec<_> = tokens.into_iter().collect();
        tokens.reverse();
        Self { tokens, span }
    }

    fn error<T>(&self, expected: &'static str) -> Result<T, Error> {
        Err(Error { span: self.tokens.last().map_or(self.span, TokenTree::span), expected })
    }

    fn at(&self, symbol: &str) -> bool {
        let mut ahead = self.tokens.iter().rev();
        symbol.chars().all(|char| matches!(ahead.next(), Some(TokenTree::Punct(punct)) if punct.as_char() == char))
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.at(symbol);
        self.tokens.truncate(self.tokens.len() - if found { symbol.len() } else { 0 });
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Error> {
        if self.eat(symbol) { Ok(()) } else { self.error(symbol) }
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.tokens.pop_if(|token| matches!(token, TokenTree::Ident(ident) if ident == word)).is_some()
    }

    fn ident(&mut self) -> Result<Ident, Error> {
        match self.tokens.pop_if(|token| matches!(token, TokenTree::Ident(_))) {
            Some(TokenTree::Ident(ident)) => Ok(ident),
            _ => self.error("a name"),
        }
    }

    fn group(&mut self, delimiter: Delimiter) -> Option<proc_macro2::Group> {
        match self.tokens.pop_if(|token| matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)) {
            Some(TokenTree::Group(group)) => Some(group),
            _ => None,
        }
    }

    /// The tokens before `symbol` or the end; `symbol` is dropped.
    fn until(&mut self, symbol: &str) -> TokenStream {
        std::iter::from_fn(|| if self.eat(symbol) { None } else { self.tokens.pop() }).collect()
    }

    fn term(&mut self) -> Result<Term, Error> {
        if let Some(block) = self.group(Delimiter::Brace) {
            return Ok(Term::Block(block.into()));
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        if let Some(Ok(number)) = self.tokens.last().map(|token| token.to_string().parse::<i64>()) {
            self.tokens.pop();
            return Ok(Term::Integer(sign * number));
        }
        let name = self.ident()?;
        if self.eat("@") {
            return Ok(Term::Named(name, Box::new(self.term()?)));
        }
        let mut modifiers = Vec::new();
        while self.eat(".") {
            modifiers.push(self.ident()?);
        }
        let extra = self.group(Delimiter::Bracket).map(|group| group.stream());
        let Some(group) = self.group(Delimiter::Parenthesis) else {
            return match modifiers.is_empty() && extra.is_none() {
                true if name == "_" => Ok(Term::Any),
                true => Ok(Term::Variable(name)),
                false => self.error("operands"),
            };
        };
        let mut inside = Cursor::new(group.stream(), group.span());
        if name.to_string().starts_with(char::is_uppercase) {
            return Ok(Term::Extractor { name, binding: inside.ident()? });
        }
        if name == "one_use" {
            return Ok(Term::OneUse(Box::new(inside.term()?)));
        }
        let mut operands = Vec::new();
        while !inside.tokens.is_empty() {
            operands.push(inside.term()?);
            if !inside.tokens.is_empty() {
                inside.expect(",")?;
            }
        }
        Ok(Term::Operation { name, modifiers, extra, operands })
    }

    fn parameter(&mut self) -> Result<(Ident, TokenStream), Error> {
        let name = self.ident()?;
        self.expect(":")?;
        Ok((name, self.until(",")))
    }

    fn rule(&mut self) -> Result<Rule, Error> {
        while self.eat("#") {
            self.group(Delimiter::Bracket);
        }
        let name = self.ident()?;
        self.expect(":")?;
        let left = self.term()?;
        let guard = self.eat_word("if").then(|| self.until("=>"));
        if guard.is_none() {
            self.expect("=>")?;
        }
        let right = self.term()?;
        self.expect(";")?;
        Ok(Rule { name, left, guard, right })
    }
}

pub fn rule_set(input: TokenStream) -> Result<RuleSet, Error> {
    let mut cursor = Cursor::new(input, Span::call_site());
    let mut signature: Vec<_> = cursor.until("->").into_iter().collect();
    let Some(TokenTree::Group(parameters)) = signature.pop() else { return cursor.error("a function signature") };
    let mut parameters = Cursor::new(parameters.stream(), parameters.span());
    let mut set = RuleSet {
        head: signature.into_iter().collect(),
        context: parameters.parameter()?,
        root: parameters.parameter()?,
        output: cursor.until(";"),
        sources: None,
        rules: Vec::new(),
    };
    if cursor.eat_word("sources") {
        set.sources = Some(cursor.ident()?);
        cursor.expect(";")?;
    }
    while !cursor.tokens.is_empty() {
        set.rules.push(cursor.rule()?);
    }
    Ok(set)
}
