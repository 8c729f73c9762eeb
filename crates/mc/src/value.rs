//! Numbers that depend on where things end up.

use crate::{Error, Machine, Result, Symbol};
use terrace_support::id;

id!(
    /// A position that only its own stream can name. For one that other pieces name, define a private symbol.
    pub Label, "label"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Label(Label),
    Symbol(Symbol),
}

impl From<Label> for Target {
    fn from(label: Label) -> Self {
        Self::Label(label)
    }
}

impl From<Symbol> for Target {
    fn from(symbol: Symbol) -> Self {
        Self::Symbol(symbol)
    }
}

/// What a reference asks for in place of the symbol's own address: `symbol@MODIFIER`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Modifier {
    #[default]
    None,
    Plt,
    Got,
    GotOff,
    GotPcRel,
    TpOff,
    GotTpOff,
    TlsGd,
    TlsLd,
    DtpOff,
    Size,
}

impl Modifier {
    pub const NAMES: [(Self, &str); 10] = [
        (Self::Plt, "PLT"),
        (Self::Got, "GOT"),
        (Self::GotOff, "GOTOFF"),
        (Self::GotPcRel, "GOTPCREL"),
        (Self::TpOff, "TPOFF"),
        (Self::GotTpOff, "GOTTPOFF"),
        (Self::TlsGd, "TLSGD"),
        (Self::TlsLd, "TLSLD"),
        (Self::DtpOff, "DTPOFF"),
        (Self::Size, "SIZE"),
    ];

    pub fn name(self) -> Option<&'static str> {
        Self::NAMES.iter().find(|row| row.0 == self).map(|row| row.1)
    }

    pub(crate) fn is_thread_local(self) -> bool {
        matches!(self, Self::TpOff | Self::GotTpOff | Self::TlsGd | Self::TlsLd | Self::DtpOff)
    }
}

/// `plus@modifier - minus + addend`, which is as much as a relocation can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<T = Target> {
    pub plus: Option<T>,
    pub minus: Option<T>,
    pub modifier: Modifier,
    pub addend: i64,
}

impl Value {
    pub fn constant(addend: i64) -> Self {
        Self { plus: None, minus: None, modifier: Modifier::None, addend }
    }

    pub fn of(target: impl Into<Target>) -> Self {
        Self { plus: Some(target.into()), ..Self::constant(0) }
    }

    /// Both must lie in one section, or `minus` in the section that holds the value.
    pub fn difference(plus: impl Into<Target>, minus: impl Into<Target>) -> Self {
        Self { minus: Some(minus.into()), ..Self::of(plus) }
    }

    pub fn offset(self, by: i64) -> Self {
        Self { addend: self.addend.wrapping_add(by), ..self }
    }

    pub fn with(self, modifier: Modifier) -> Self {
        Self { modifier, ..self }
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }
}

impl<T: Copy> Value<T> {
    pub(crate) fn try_map<U>(&self, mut convert: impl FnMut(T) -> Result<U>) -> Result<Value<U>> {
        let plus = self.plus.map(&mut convert).transpose()?;
        let minus = self.minus.map(&mut convert).transpose()?;
        Ok(Value { plus, minus, modifier: self.modifier, addend: self.addend })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    LogicalAnd,
    LogicalOr,
}

impl BinaryOp {
    /// Follows GNU as, where a true comparison is -1 but a true `&&` is 1.
    pub fn apply(self, left: i64, right: i64) -> Result<i64> {
        let shift = u32::try_from(right).unwrap_or(u32::MAX);
        Ok(match self {
            Self::Divide | Self::Remainder if right == 0 => return Err(Error("division by zero".into())),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => left.wrapping_div(right),
            Self::Remainder => left.wrapping_rem(right),
            Self::ShiftLeft => left.unbounded_shl(shift),
            Self::ShiftRight => (left as u64).unbounded_shr(shift) as i64,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Equal => -i64::from(left == right),
            Self::NotEqual => -i64::from(left != right),
            Self::Less => -i64::from(left < right),
            Self::LessOrEqual => -i64::from(left <= right),
            Self::Greater => -i64::from(left > right),
            Self::GreaterOrEqual => -i64::from(left >= right),
            Self::LogicalAnd => i64::from(left != 0 && right != 0),
            Self::LogicalOr => i64::from(left != 0 || right != 0),
        })
    }

    pub fn spelling(self) -> &'static str {
        ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=", "&&", "||"]
            [self as usize]
    }
}

/// What a label or symbol can stand for. Deeper expressions name their parts with labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expr<T = Target> {
    Value(Value<T>),
    Binary(BinaryOp, Value<T>, Value<T>),
}

impl<T: Copy> Expr<T> {
    pub(crate) fn try_map<U>(&self, mut convert: impl FnMut(T) -> Result<U>) -> Result<Expr<U>> {
        Ok(match self {
            Self::Value(value) => Expr::Value(value.try_map(convert)?),
            Self::Binary(op, left, right) => Expr::Binary(*op, left.try_map(&mut convert)?, right.try_map(convert)?),
        })
    }
}

/// The bytes that a value goes into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub size: u8,
    /// The value counts from the field's own first byte.
    pub pc_relative: bool,
    pub usage: FieldUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldUse {
    Data,
    /// The processor sign-extends the field.
    Signed,
    Branch,
    /// Part of an instruction that the linker may rewrite, of a class that the machine numbers.
    Relaxable(u8),
    /// Some bits of an instruction, of a class that the machine numbers, and fills with [`crate::Machine::store_bits`].
    Bits(u8),
}

impl Field {
    pub(crate) fn data(size: u8) -> Self {
        Self { size, pc_relative: false, usage: FieldUse::Data }
    }

    /// Like [`store`](Self::store), for a field that may be part of an instruction.
    #[inline]
    pub(crate) fn fill(self, machine: &Machine, bytes: &mut [u8], number: i64) -> Result<()> {
        match (self.usage, machine.store_bits) {
            (FieldUse::Bits(class), Some(store)) => store(class, bytes, number),
            _ => self.store(bytes, number),
        }
    }

    pub(crate) fn store(self, bytes: &mut [u8], number: i64) -> Result<()> {
        let size = usize::from(self.size);
        let bits = u32::from(self.size) * 8;
        let may_be_unsigned = !self.pc_relative && self.usage == FieldUse::Data;
        if !(size == 8 || matches!(number >> (bits - 1), 0 | -1) || may_be_unsigned && number >> bits == 0) {
            return Err(Error(format!("the value {number} does not fit in a field of {bits} bits")));
        }
        bytes[..size].copy_from_slice(&number.to_le_bytes()[..size]);
        Ok(())
    }
}

/// An offset from a base whose address is unknown, or a plain number.
#[derive(Clone, Copy)]
pub(crate) struct Located<B> {
    pub base: Option<B>,
    pub offset: i64,
}

pub(crate) enum Meaning<T, B> {
    Located(Located<B>),
    Expr(Expr<T>),
}

/// Reduces expressions, given what each name means.
pub(crate) struct Evaluator<F> {
    meaning: F,
    /// Bounds the depth and the work, since definitions may form a cycle.
    steps_left: u32,
}

impl<F> Evaluator<F> {
    pub fn new(meaning: F) -> Self {
        Self { meaning, steps_left: 500 }
    }

    pub fn name<T: Copy, B: Copy + Eq>(&mut self, name: T) -> Result<Located<B>>
    where
        F: Fn(T) -> Result<Meaning<T, B>>,
    {
        let too_deep = || Error("a definition refers to itself, or goes through more than 500 others".into());
        self.steps_left = self.steps_left.checked_sub(1).ok_or_else(too_deep)?;
        match (self.meaning)(name)? {
            Meaning::Located(located) => Ok(located),
            Meaning::Expr(Expr::Value(value)) => self.value(&value),
            Meaning::Expr(Expr::Binary(op, left, right)) => combine(op, self.value(&left)?, self.value(&right)?),
        }
    }

    pub fn value<T: Copy, B: Copy + Eq>(&mut self, value: &Value<T>) -> Result<Located<B>>
    where
        F: Fn(T) -> Result<Meaning<T, B>>,
    {
        if let Some(modifier) = value.modifier.name() {
            return Err(Error(format!("`@{modifier}` cannot be part of a larger expression")));
        }
        let mut result = Located { base: None, offset: value.addend };
        for (op, name) in [(BinaryOp::Add, value.plus), (BinaryOp::Subtract, value.minus)] {
            if let Some(name) = name {
                result = combine(op, result, self.name(name)?)?;
            }
        }
        Ok(result)
    }
}

fn combine<B: Copy + Eq>(op: BinaryOp, left: Located<B>, right: Located<B>) -> Result<Located<B>> {
    use BinaryOp::*;
    let base = match (op, left.base, right.base) {
        (_, None, None) => None,
        (Add | Subtract, base, None) | (Add, None, base) => base,
        (Subtract | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, a, b) if a == b => None,
        (Subtract, ..) => return Err(Error("cannot subtract addresses that lie in different sections".into())),
        _ => return Err(Error(format!("`{}` needs numbers, but has an address", op.spelling()))),
    };
    Ok(Located { base, offset: op.apply(left.offset, right.offset)? })
}
