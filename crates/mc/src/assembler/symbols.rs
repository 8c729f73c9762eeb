//! Labels, and directives about symbols.

use super::cursor::is_word_byte;
use super::expr::decimal;
use super::{Cursor, Parser};
use crate::{Attribute, Error, Result, Symbol, Target, Value};

const TYPES: [(&str, &str, Attribute); 7] = [
    ("function", "STT_FUNC", Attribute::Function),
    ("object", "STT_OBJECT", Attribute::Object),
    ("notype", "STT_NOTYPE", Attribute::NoType),
    ("tls_object", "STT_TLS", Attribute::ThreadLocal),
    ("gnu_indirect_function", "STT_GNU_IFUNC", Attribute::IndirectFunction),
    ("common", "STT_COMMON", Attribute::Object),
    ("gnu_unique_object", "STT_OBJECT", Attribute::Object),
];

impl Parser<'_, '_> {
    pub(super) fn define_label(&mut self, name: &[u8]) -> Result<()> {
        if let Some(number) = decimal(name) {
            let known = self.state.numbered_labels.entry(number).or_default();
            let label = known.forward.take().unwrap_or_else(|| self.stream.new_label());
            known.backward = Some(label);
            self.stream.bind(label);
        } else {
            let symbol = self.stream.context().symbol(name);
            self.claim(symbol)?;
            self.stream.define(symbol);
        }
        Ok(())
    }

    pub(super) fn is_defined(&self, symbol: Symbol) -> bool {
        self.state.defined.contains(&symbol) || self.state.variables.contains_key(&symbol)
    }

    fn claim(&mut self, symbol: Symbol) -> Result<()> {
        if self.is_defined(symbol) {
            return Err(Error(format!("symbol `{}` is defined twice", self.stream.context().display(symbol))));
        }
        self.state.defined.insert(symbol);
        Ok(())
    }

    /// `name = expression`. Later uses see this value, and earlier ones the last.
    pub(super) fn assign(&mut self, name: &[u8], cursor: &mut Cursor) -> Result<()> {
        let context = self.stream.context();
        let (symbol, value) = (context.symbol(name), self.expression(cursor)?);
        if name == b"." {
            return Err(Error("expected a symbol before `=`; `.org` moves the current position".into()));
        }
        // A second name for a symbol stays a name of its own, since the linker may replace one and not the other.
        let is_alias = matches!(value, Value { plus: Some(Target::Symbol(_)), minus: None, .. });
        if is_alias && !context.is_private(symbol) && !self.state.variables.contains_key(&symbol) {
            self.state.defined.insert(symbol);
            self.stream.alias(symbol, value);
        } else if self.state.variables.insert(symbol, value).is_none() {
            self.state.variables_set.push(symbol);
        }
        Ok(())
    }

    pub(super) fn symbol(&mut self, cursor: &mut Cursor) -> Result<Symbol> {
        Ok(self.stream.context().symbol(cursor.name()?))
    }

    fn symbol_and_comma(&mut self, cursor: &mut Cursor) -> Result<Symbol> {
        let symbol = self.symbol(cursor)?;
        cursor.expect(b',').map(|()| symbol)
    }

    fn declare_all(&mut self, cursor: &mut Cursor, attribute: Attribute) -> Result<()> {
        self.list(cursor, |parser, cursor| parser.symbol(cursor).map(|symbol| parser.stream.declare(symbol, attribute)))
    }

    pub(super) fn symbol_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool> {
        let context = self.stream.context();
        match name {
            ".globl" | ".global" => self.declare_all(cursor, Attribute::Global)?,
            ".weak" => self.declare_all(cursor, Attribute::Weak)?,
            ".local" => self.declare_all(cursor, Attribute::Local)?,
            ".hidden" => self.declare_all(cursor, Attribute::Hidden)?,
            ".protected" => self.declare_all(cursor, Attribute::Protected)?,
            ".internal" => self.declare_all(cursor, Attribute::Internal)?,
            ".extern" | ".addrsig" | ".addrsig_sym" => self.list(cursor, |_, cursor| cursor.name().map(drop))?,
            ".type" => {
                let symbol = self.symbol(cursor)?;
                cursor.take_while(|byte| b", \t@%".contains(&byte));
                let start = *cursor;
                let word = cursor.name()?;
                let row = TYPES.iter().find(|row| *word == *row.0.as_bytes() || *word == *row.1.as_bytes());
                self.stream.declare(symbol, row.ok_or_else(|| start.expected("a type such as `@function`"))?.2);
            }
            ".size" => {
                let (symbol, size) = (self.symbol_and_comma(cursor)?, self.expression(cursor)?);
                self.stream.set_size(symbol, size);
            }
            ".set" | ".equ" | ".equiv" => {
                let symbol = self.symbol_and_comma(cursor)?;
                if name == ".equiv" {
                    self.claim(symbol)?;
                }
                self.assign(context.name(symbol), cursor)?;
            }
            ".comm" | ".lcomm" => {
                let symbol = self.symbol_and_comma(cursor)?;
                let size: u64 = self.bounded(cursor, "a size")?;
                let natural = size.next_power_of_two().min(16);
                let alignment = self.optional_number(cursor)?.map_or(natural, |alignment| alignment as u64);
                if !alignment.is_power_of_two() || alignment > 1 << 32 {
                    return Err(Error(format!("the alignment {alignment} is not a power of two up to 2^32")));
                }
                if name == ".lcomm" {
                    self.stream.declare(symbol, Attribute::Local);
                }
                self.claim(symbol)?;
                self.stream.common(symbol, size, alignment);
            }
            ".weakref" => {
                let (alias, target) = (self.symbol_and_comma(cursor)?, self.symbol(cursor)?);
                self.state.variables.insert(alias, Value::of(target));
                self.stream.declare_if_used(target, Attribute::Weak);
            }
            ".symver" => {
                let symbol = self.symbol_and_comma(cursor)?;
                let versioned = match cursor.peek() {
                    Some(b'"') => cursor.name()?,
                    _ => cursor.take_while(|byte| is_word_byte(byte) || byte == b'@').into(),
                };
                if !versioned.contains(&b'@') {
                    return Err(Error("expected a name of the form `name@VERSION`".into()));
                }
                self.stream.symbol_version(symbol, context.symbol(versioned));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
