//! Random types, and random constants that favour the edges of their ranges.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    name: &'static str,
    /// What comes between `0x` and the digits of a constant.
    prefix: &'static str,
    pub bits: u32,
    fraction: u32,
}

const fn format(name: &'static str, prefix: &'static str, bits: u32, fraction: u32) -> Element {
    Element::Float(Format { name, prefix, bits, fraction })
}

pub const SINGLE: Element = format("float", "", 32, 23);
pub const DOUBLE: Element = format("double", "", 64, 52);
const RARE_FORMATS: [Element; 4] = [
    format("half", "H", 16, 10),
    format("bfloat", "R", 16, 7),
    format("fp128", "L", 128, 112),
    format("x86_fp80", "K", 80, 64),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Int(u32),
    Float(Format),
    Pointer,
}

/// A scalar, or a vector if it has lanes.
#[derive(Clone, Copy, PartialEq)]
pub struct Ty {
    pub element: Element,
    pub lanes: Option<u32>,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn random_lanes(rng: &mut Rng) -> u32 {
    match rng.u32(..10) {
        0 | 1 => pick(rng, &[1, 3, 3, 5, 6, 7, 9, 12, 17, 24, 33]),
        _ => pick(rng, &[2, 2, 4, 4, 4, 8, 8, 8, 16, 16, 16, 32, 64]),
    }
}

impl Element {
    /// Long vectors get few of the types that take much code for each lane.
    pub fn random_int(rng: &mut Rng, lanes: Option<u32>) -> Self {
        Self::Int(match (rng.u32(..20), lanes) {
            (0, _) => 1,
            (1, None | Some(..=8)) => rng.u32(2..64),
            (2, None | Some(..=3)) => rng.u32(65..=256),
            (3..8, None) => pick(rng, &[24, 48, 96, 128, 128, 128, 192, 256]),
            _ => pick(rng, &[8, 16, 32, 32, 64]),
        })
    }

    pub fn random_float(rng: &mut Rng, lanes: Option<u32>, has_x87: bool) -> Self {
        match (rng.u32(..8), lanes) {
            (0..4, None) | (0, Some(..=4)) => pick(rng, &RARE_FORMATS[..3 + usize::from(has_x87)]),
            (1, Some(..=32)) => pick(rng, &RARE_FORMATS[..2]),
            _ => pick(rng, &[SINGLE, DOUBLE]),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(Format { bits, .. }) => bits,
            Self::Pointer => 64,
        }
    }

    pub fn constant(self, rng: &mut Rng) -> String {
        match self {
            Self::Int(1) => rng.bool().to_string(),
            Self::Int(bits) => int_text(&random_bits(rng, bits)),
            Self::Float(format) => format.constant(rng),
            Self::Pointer => format!("inttoptr (i64 {} to ptr)", int_text(&random_bits(rng, 64))),
        }
    }
}

/// The lowest bit comes first.
fn random_bits(rng: &mut Rng, count: u32) -> Vec<bool> {
    let (kind, edge, is_inverted) = (rng.u32(..8), rng.u32(..count), rng.u32(..3) == 0);
    let bit = |index| match kind {
        0 => false,
        1 => index == count - 1,
        2 => index == edge,
        3 => index < edge,
        4 => index < 4 && rng.bool(),
        5 => index < edge && rng.bool(),
        _ => rng.bool(),
    };
    (0..count).map(bit).map(|bit| bit != is_inverted).collect()
}

fn int_text(bits: &[bool]) -> String {
    let digit = |bits: &[bool]| format!("{:X}", bits.iter().rev().fold(0, |digit, &bit| 2 * digit + u32::from(bit)));
    format!("u0x{}", bits.chunks(4).rev().map(digit).collect::<String>())
}

impl Format {
    fn constant(self, rng: &mut Rng) -> String {
        let top = (1u128 << (self.bits - 1 - self.fraction)) - 1;
        let exponent = match rng.u32(..16) {
            0 | 1 => 0,
            2 => top,
            3 => rng.u128(..top),
            4..8 => (top / 2 + pick(rng, &[7, 15, 22, 23, 30, 31, 32, 51, 52, 62, 63, 64, 127])).min(top - 1),
            _ => top / 2 - 2 + rng.u128(..10),
        };
        let bits = random_bits(rng, self.fraction);
        self.text(rng.u32(..3) == 0, exponent, bits.iter().fold(0, |all, &bit| 2 * all + u128::from(bit)))
    }

    pub fn quiet_nan(self) -> String {
        self.text(false, (1 << (self.bits - 1 - self.fraction)) - 1, 1)
    }

    /// A NaN is made quiet.
    fn text(self, is_negative: bool, exponent: u128, mut fraction: u128) -> String {
        let is_special = exponent + 1 == 1 << (self.bits - 1 - self.fraction);
        let stored = self.fraction.min(if self.bits == 80 { 63 } else { 112 });
        fraction &= (1 << stored) - 1;
        fraction |= u128::from(is_special && fraction != 0) << (stored - 1);
        fraction |= u128::from(self.bits == 80 && exponent != 0) << 63;
        let bits = u128::from(is_negative) << (self.bits - 1) | exponent << self.fraction | fraction;
        match self.bits {
            32 => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            128 => format!("0xL{:032X}", bits.rotate_left(64)),
            count => format!("0x{}{bits:0digits$X}", self.prefix, digits = count as usize / 4),
        }
    }

    pub fn is_nan(self, bits: u128) -> bool {
        let top = (1u128 << (self.bits - 1 - self.fraction)) - 1;
        bits >> self.fraction & top == top && bits & ((1 << (self.fraction - u32::from(self.bits == 80))) - 1) != 0
    }
}

impl Ty {
    pub fn with(self, element: Element) -> Ty {
        Ty { element, ..self }
    }

    pub fn scalar(self) -> Ty {
        Ty { lanes: None, ..self }
    }

    pub fn mask(self) -> Ty {
        self.with(Element::Int(1))
    }

    pub fn count(self) -> u32 {
        self.lanes.unwrap_or(1)
    }

    pub fn bits(self) -> u32 {
        self.count() * self.element.bits()
    }

    /// The type's part of an intrinsic's name.
    pub fn suffix(self) -> String {
        let element = match self.element {
            Element::Int(bits) => format!("i{bits}"),
            Element::Float(format) => format!("{}f{}", if format.name == "bfloat" { "b" } else { "" }, format.bits),
            Element::Pointer => "p0".into(),
        };
        self.lanes.map_or(element.clone(), |lanes| format!("v{lanes}{element}"))
    }

    pub fn splat(self, lane: impl fmt::Display) -> String {
        if self.lanes.is_some() { format!("splat ({} {lane})", self.scalar()) } else { lane.to_string() }
    }

    /// A constant whose lanes `lane` gives.
    pub fn of_lanes(self, mut lane: impl FnMut(u32) -> String) -> String {
        let Some(lanes) = self.lanes else { return lane(0) };
        format!(
            "<{}>",
            (0..lanes).map(|index| format!("{} {}", self.scalar(), lane(index))).collect::<Vec<_>>().join(", ")
        )
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(out, "<{lanes} x {}>", self.scalar()),
            (_, Element::Int(bits)) => write!(out, "i{bits}"),
            (_, Element::Float(format)) => out.write_str(format.name),
            (_, Element::Pointer) => out.write_str("ptr"),
        }
    }
}
