//! Text gives a `float`, `half` or `bfloat` as the `double` of the same value. These conversions work on bits, since
//! the processor's would change a signaling NaN.

use terrace_ir::{Type, low_mask};

const FRACTION: u32 = 52;
const BIAS: i64 = 1023;
const TOP_EXPONENT: u64 = 0x7FF;

/// The bits of exponent and of fraction.
fn shape(ty: Type) -> (u32, u32) {
    match ty {
        Type::HALF => (5, 10),
        Type::BFLOAT => (8, 7),
        _ => (8, 23),
    }
}

pub(super) fn to_double(ty: Type, bits: u64) -> u64 {
    if ty == Type::F64 {
        return bits;
    }
    let (exponent_bits, fraction_bits) = shape(ty);
    let (exponent, fraction) = (bits >> fraction_bits & low_mask(exponent_bits), bits & low_mask(fraction_bits));
    let bias = low_mask(exponent_bits - 1) as i64;
    let magnitude = match exponent {
        0 => (fraction as f64 * 2f64.powi(1 - bias as i32 - fraction_bits as i32)).to_bits(),
        _ if exponent == low_mask(exponent_bits) => TOP_EXPONENT << FRACTION | fraction << (FRACTION - fraction_bits),
        _ => ((exponent as i64 - bias + BIAS) as u64) << FRACTION | fraction << (FRACTION - fraction_bits),
    };
    bits >> (exponent_bits + fraction_bits) << 63 | magnitude
}

/// `None` if `ty` cannot hold the value exactly.
pub(super) fn from_double(ty: Type, double: u64) -> Option<u64> {
    if ty == Type::F64 {
        return Some(double);
    }
    let (exponent_bits, fraction_bits) = shape(ty);
    let (exponent, fraction) = (double >> FRACTION & TOP_EXPONENT, double & low_mask(FRACTION));
    let dropped = FRACTION - fraction_bits;
    let magnitude = match exponent as i64 - BIAS + low_mask(exponent_bits - 1) as i64 {
        _ if exponent == TOP_EXPONENT => low_mask(exponent_bits) << fraction_bits | fraction >> dropped,
        narrow @ 1.. => (narrow as u64).min(low_mask(exponent_bits)) << fraction_bits | fraction >> dropped,
        narrow => (fraction | 1 << FRACTION).checked_shr(dropped + (1 - narrow) as u32).unwrap_or(0),
    };
    let bits = double >> 63 << (exponent_bits + fraction_bits) | magnitude;
    (to_double(ty, bits) == double).then_some(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_value_comes_back() {
        for (ty, bits) in [Type::HALF, Type::BFLOAT].into_iter().flat_map(|ty| (0..1 << 16).map(move |bits| (ty, bits)))
        {
            assert_eq!(from_double(ty, to_double(ty, bits)), Some(bits));
        }
    }

    #[test]
    fn agrees_with_the_processor_on_numbers() {
        let mut random = fastrand::Rng::with_seed(2);
        for single in (0..20_000).map(|_| f32::from_bits(random.u32(..) >> random.u32(..12))).filter(|x| !x.is_nan()) {
            let double = f64::from(single).to_bits();
            assert_eq!(to_double(Type::F32, single.to_bits().into()), double);
            assert_eq!(from_double(Type::F32, double), Some(single.to_bits().into()));
            assert_eq!(from_double(Type::F32, double + 1), None);
        }
        assert_eq!(from_double(Type::F32, 1e300f64.to_bits()), None);
    }
}
