//! The floating-point formats, and their bits to and from `f64`.

use rustc_apfloat::{Float, FloatConvert, ieee};

/// What a format does with the patterns that IEEE 754 keeps for infinities and NaNs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Specials {
    Ieee,
    /// No infinity; all ones is NaN.
    OnesAreNan,
    /// No infinity; what would be negative zero is NaN.
    MinusZeroIsNan,
    None,
}

#[derive(PartialEq, Eq, Hash)]
pub struct FloatFormat {
    pub name: &'static str,
    pub width: u32,
    fraction: u32,
    bias: i32,
    specials: Specials,
}

const fn format(name: &'static str, width: u32, fraction: u32, bias: i32, specials: Specials) -> FloatFormat {
    FloatFormat { name, width, fraction, bias, specials }
}

impl FloatFormat {
    pub const ALL: &[Self] = &[
        format("f32", 32, 23, 127, Specials::Ieee),
        format("f64", 64, 52, 1023, Specials::Ieee),
        format("f16", 16, 10, 15, Specials::Ieee),
        format("bf16", 16, 7, 127, Specials::Ieee),
        format("f80", 80, 64, 16383, Specials::Ieee),
        format("f128", 128, 112, 16383, Specials::Ieee),
        format("tf32", 19, 10, 127, Specials::Ieee),
        format("f8E5M2", 8, 2, 15, Specials::Ieee),
        format("f8E4M3", 8, 3, 7, Specials::Ieee),
        format("f8E3M4", 8, 4, 3, Specials::Ieee),
        format("f8E4M3FN", 8, 3, 7, Specials::OnesAreNan),
        format("f8E8M0FNU", 8, 0, 127, Specials::OnesAreNan),
        format("f8E5M2FNUZ", 8, 2, 16, Specials::MinusZeroIsNan),
        format("f8E4M3FNUZ", 8, 3, 8, Specials::MinusZeroIsNan),
        format("f8E4M3B11FNUZ", 8, 3, 11, Specials::MinusZeroIsNan),
        format("f6E2M3FN", 6, 3, 1, Specials::None),
        format("f6E3M2FN", 6, 2, 3, Specials::None),
        format("f4E2M1FN", 4, 1, 1, Specials::None),
    ];

    /// The bits of the nearest number, with ties to even.
    pub fn encode(&self, value: f64) -> u128 {
        let double = ieee::Double::from_bits(value.to_bits().into());
        match self.width {
            32 => return (value as f32).to_bits().into(),
            64 => return value.to_bits().into(),
            80 => return FloatConvert::<ieee::X87DoubleExtended>::convert(double, &mut false).value.to_bits(),
            128 => return FloatConvert::<ieee::Quad>::convert(double, &mut false).value.to_bits(),
            _ => {}
        }
        let exponent = (value.to_bits() >> 52 & 0x7FF) as i32 - 1023;
        if self.fraction == 0 {
            // A bare exponent, with no sign and no zero.
            let rounded = exponent + self.bias + (value.to_bits() >> 51 & 1) as i32;
            return rounded.clamp(0, 255) as u128;
        }
        let sign_bit = 1u128 << (self.width - 1);
        let sign = if value.is_sign_negative() { sign_bit } else { 0 };
        let exponent = exponent.max(1 - self.bias);
        let significand = (value.abs() / 2f64.powi(exponent - self.fraction as i32)).round_ties_even() as u32;
        let magnitude = (((exponent + self.bias - 1) as u128) << self.fraction) + u128::from(significand);
        let infinity = sign_bit - (1 << self.fraction);
        match self.specials {
            Specials::Ieee if value.is_nan() => sign | infinity | 1 << (self.fraction - 1),
            Specials::Ieee => sign | magnitude.min(infinity),
            Specials::MinusZeroIsNan if magnitude >= sign_bit => sign_bit,
            Specials::MinusZeroIsNan if magnitude == 0 => 0,
            _ => sign | magnitude.min(sign_bit - 1),
        }
    }

    /// The value of `bits`, rounded only if the format is wider than `f64`.
    pub fn decode(&self, bits: u128) -> f64 {
        let from_wide = |double: ieee::Double| f64::from_bits(double.to_bits() as u64);
        match self.width {
            32 => return f32::from_bits(bits as u32).into(),
            64 => return f64::from_bits(bits as u64),
            80 => return from_wide(ieee::X87DoubleExtended::from_bits(bits).convert(&mut false).value),
            128 => return from_wide(ieee::Quad::from_bits(bits).convert(&mut false).value),
            _ if self.fraction == 0 => return if bits == 255 { f64::NAN } else { 2f64.powi(bits as i32 - self.bias) },
            _ => {}
        }
        let (sign_bit, unit) = (1u128 << (self.width - 1), 1u128 << self.fraction);
        let magnitude = bits & (sign_bit - 1);
        let exponent = (magnitude >> self.fraction) as i32;
        let value = match self.specials {
            Specials::Ieee if magnitude == sign_bit - unit => f64::INFINITY,
            Specials::Ieee if magnitude > sign_bit - unit => f64::NAN,
            Specials::OnesAreNan if magnitude == sign_bit - 1 => f64::NAN,
            Specials::MinusZeroIsNan if bits == sign_bit => f64::NAN,
            _ => {
                let significand = magnitude % unit + if exponent > 0 { unit } else { 0 };
                significand as f64 * 2f64.powi(exponent.max(1) - self.bias - self.fraction as i32)
            }
        };
        if bits & sign_bit != 0 { -value } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_number_survives_a_trip_through_f64() {
        for format in FloatFormat::ALL.iter().filter(|format| format.width <= 16) {
            for bits in (0..1 << format.width).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{}", format.name);
            }
        }
    }

    #[test]
    fn halves_round_as_the_reference_library_does() {
        for step in 0..40_000 {
            let value = f64::from(step).powi(3) * 1.3e-9;
            let half: ieee::Half = ieee::Double::from_bits(value.to_bits().into()).convert(&mut false).value;
            assert_eq!(FloatFormat::ALL[2].encode(value), half.to_bits(), "{value}");
        }
    }
}
