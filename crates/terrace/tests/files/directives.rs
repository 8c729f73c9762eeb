//! The comments in a test file that say what to do with it.

use terrace::opt::{Level, Pipeline};

#[derive(Clone)]
pub enum Expectation {
    Present(String),
    Absent(String),
}

#[derive(Clone, Debug)]
pub struct ExpectedError {
    pub message: String,
    /// Known if the directive follows code on its line.
    pub line: Option<usize>,
}

#[derive(Clone)]
pub enum Ending {
    /// A constant without its type; nothing for a `void` function.
    Returns(Option<String>),
    /// A part of the interpreter's message.
    Undefined(String),
}

#[derive(Clone)]
pub struct Call {
    /// The whole directive.
    pub text: String,
    pub function: String,
    /// Constants without their types.
    pub args: Vec<String>,
    pub ending: Ending,
}

#[derive(Clone, Default)]
pub struct Case {
    pub text: String,
    passes: Vec<String>,
    level: Option<Level>,
    pub compile: Option<Level>,
    pub expectations: Vec<Expectation>,
    pub error: Option<ExpectedError>,
    pub calls: Vec<Call>,
    /// What `main` prints, if the file is a whole program.
    pub prints: Option<String>,
    only_native: bool,
    only_interpreter: bool,
}

fn level(text: &str) -> Option<Level> {
    let levels = [Level::O0, Level::O1, Level::O2, Level::O3, Level::Os];
    levels.into_iter().find(|level| text == format!("-{level:?}"))
}

impl Case {
    pub fn parse(text: String) -> Result<Self, String> {
        let mut case = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            let Some((code, comment)) = line.split_once("; ") else { continue };
            // Prose may hold a colon too, but not right after a first word in lower case.
            let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            let Some((key, value)) = comment.split_once(':').filter(|parts| is_key(parts.0)) else { continue };
            let own_line = Some(number).filter(|_| !code.trim().is_empty());
            case.apply(key, value.strip_prefix(' ').unwrap_or(value), own_line)
                .ok_or_else(|| format!("line {number} is no directive: {line}"))?;
        }
        if case.expectations.is_empty() && case.error.is_none() && case.calls.is_empty() && case.prints.is_none() {
            return Err("the file asserts nothing".into());
        }
        Ok(Self { text, ..case })
    }

    fn apply(&mut self, key: &str, value: &str, line: Option<usize>) -> Option<()> {
        match (key, value) {
            ("passes", _) if value.starts_with("-O") => self.level = Some(level(value)?),
            ("passes", _) => self.passes.extend(value.split(',').map(|name| name.trim().to_string())),
            ("compile", _) => self.compile = Some(level(value)?),
            ("prints", _) => *self.prints.get_or_insert_default() += &format!("{value}\n"),
            (_, "") => return None,
            ("expect", _) => self.expectations.push(Expectation::Present(value.into())),
            ("expect-not", _) => self.expectations.push(Expectation::Absent(value.into())),
            ("error", _) if self.error.is_none() => self.error = Some(ExpectedError { message: value.into(), line }),
            ("run", _) => self.calls.push(Call::parse(value)?),
            ("only", "native") => self.only_native = true,
            ("only", "interpreter") => self.only_interpreter = true,
            _ => return None,
        }
        Some(())
    }

    pub fn pipeline(&self) -> Option<Pipeline<'_>> {
        self.level.map(Pipeline::Level).or((!self.passes.is_empty()).then_some(Pipeline::Named(&self.passes)))
    }

    pub fn runs_natively(&self) -> bool {
        !self.only_interpreter && (self.prints.is_some() || self.calls.iter().any(Call::is_defined))
    }

    pub fn runs_interpreted(&self) -> bool {
        !self.only_native && (self.prints.is_some() || !self.calls.is_empty())
    }
}

impl Call {
    /// `@f(1, 2) == 3`, `@f()` or `@f(0) is undefined: division by zero`.
    fn parse(text: &str) -> Option<Self> {
        let (call, ending) = match (text.split_once(" == "), text.split_once(" is undefined: ")) {
            (Some((call, value)), _) => (call, Ending::Returns(Some(value.into()))),
            (_, Some((call, message))) => (call, Ending::Undefined(message.into())),
            _ => (text, Ending::Returns(None)),
        };
        let (function, args) = call.strip_prefix('@')?.strip_suffix(')')?.split_once('(')?;
        let mut depth = 0;
        let is_separator = |character| {
            depth += i32::from("<{[(".contains(character)) - i32::from(">}])".contains(character));
            character == ',' && depth == 0
        };
        let args = args.split_terminator(is_separator).map(String::from).collect();
        Some(Self { text: text.into(), function: function.into(), args, ending })
    }

    pub fn is_defined(&self) -> bool {
        matches!(self.ending, Ending::Returns(_))
    }
}
