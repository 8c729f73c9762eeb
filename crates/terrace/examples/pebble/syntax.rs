//! Pebble's grammar, and a parser for it.
//!
//! ```text
//! program    = { "fn" name "(" [ name { "," name } ] ")" block }
//! block      = "{" [ statement { ";" statement } ] "}"
//! statement  = "let" name "=" expression | name "=" expression | expression
//! expression = operand { operator operand }
//! operand    = number | name | name "(" arguments ")" | "-" operand | "(" expression ")" | block
//!            | "if" expression block [ "else" operand ] | "while" expression block
//! ```

pub enum Expr {
    Number(i64),
    Variable(String),
    Let(String, Box<Expr>),
    Assign(String, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Call(String, Vec<Expr>),
    If(Box<[Expr; 3]>),
    While(Box<[Expr; 2]>),
    /// Its value is that of the last statement, or 0.
    Block(Vec<Expr>),
}

pub struct Function {
    pub name: String,
    pub params: Vec<String>,
    pub body: Expr,
}

type Parsed<T> = Result<T, String>;

/// From the loosest to the tightest. A longer operator comes before its prefix.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];
const MAX_DEPTH: usize = 200;

pub fn parse(source: &str) -> Parsed<Vec<Function>> {
    let (mut parser, mut functions) = (Parser { source, rest: source, depth: 0 }, Vec::new());
    while !parser.peek().is_empty() {
        parser.expect("fn")?;
        let name = parser.name()?;
        parser.expect("(")?;
        functions.push(Function { name, params: parser.list(",", ")", Parser::name)?, body: parser.block()? });
    }
    Ok(functions)
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The next token; empty at the end. A comment runs from `#` to the end of its line.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
        }
        let word = self.rest.find(|each: char| !each.is_alphanumeric() && each != '_').unwrap_or(self.rest.len());
        let operator =
            OPERATORS[0].iter().find(|operator| self.rest.starts_with(**operator)).map(|operator| operator.len());
        &self.rest[..operator.unwrap_or(word.max(self.rest.chars().next().map_or(0, char::len_utf8)))]
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.rest = &self.rest[if is_next { token.len() } else { 0 }..];
        is_next
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let found = self.peek();
        let line = 1 + self.source[..self.source.len() - self.rest.len()].matches('\n').count();
        Err(format!("line {line}: expected {what}, found `{found}`"))
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn name(&mut self) -> Parsed<String> {
        let token = self.peek();
        if token.starts_with(char::is_alphabetic) && self.eat(token) {
            Ok(token.into())
        } else {
            self.expected("a name")
        }
    }

    fn list<T>(&mut self, separator: &str, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if self.peek() != end {
                self.expect(separator)?;
            }
        }
        Ok(items)
    }

    fn block(&mut self) -> Parsed<Expr> {
        self.expect("{")?;
        self.list(";", "}", Self::statement).map(Expr::Block)
    }

    fn statement(&mut self) -> Parsed<Expr> {
        if self.eat("let") {
            let name = self.name()?;
            self.expect("=")?;
            return Ok(Expr::Let(name, self.expression()?.into()));
        }
        match self.expression()? {
            Expr::Variable(name) if self.eat("=") => Ok(Expr::Assign(name, self.expression()?.into())),
            other => Ok(other),
        }
    }

    fn expression(&mut self) -> Parsed<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr> {
        let outer = self.depth;
        self.depth += 1;
        let mut left = if level < OPERATORS.len() { self.binary(level + 1)? } else { self.operand()? };
        while let Some(operator) = OPERATORS.get(level).and_then(|all| all.iter().find(|operator| self.eat(operator))) {
            left = Expr::Binary(operator, [left, self.binary(level + 1)?].into());
            self.depth += 1;
        }
        self.depth = outer;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let (token, tightest) = (self.peek(), OPERATORS.len());
        Ok(match token {
            _ if self.depth > MAX_DEPTH => return self.expected("a simpler expression"),
            "{" => self.block()?,
            _ if self.eat("-") => Expr::Binary("-", [Expr::Number(0), self.binary(tightest)?].into()),
            _ if self.eat("(") => self.expression().and_then(|inner| self.expect(")").map(|()| inner))?,
            _ if self.eat("while") => Expr::While([self.expression()?, self.block()?].into()),
            _ if self.eat("if") => {
                let (condition, then) = (self.expression()?, self.block()?);
                Expr::If(
                    [condition, then, if self.eat("else") { self.binary(tightest)? } else { Expr::Number(0) }].into(),
                )
            }
            _ if let Ok(number) = token.parse() => {
                self.eat(token);
                Expr::Number(number)
            }
            _ => {
                let name = self.name()?;
                if self.eat("(") {
                    Expr::Call(name, self.list(",", ")", Self::expression)?)
                } else {
                    Expr::Variable(name)
                }
            }
        })
    }
}
