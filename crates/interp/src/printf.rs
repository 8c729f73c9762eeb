//! C's `printf`, for integers, strings and `%f`.

use crate::memory::{Memory, check_size};
use crate::{Datum, Run, undefined, unsupported};
use terrace_ir::{low_mask, sign_extend};

/// Takes the bytes that `accept` likes from the front of `text`.
fn take<'a>(text: &mut &'a [u8], accept: impl Fn(&u8) -> bool) -> &'a [u8] {
    let length = text.iter().take_while(|byte| accept(byte)).count();
    text.split_off(..length).unwrap_or_default()
}

fn take_number(text: &mut &[u8]) -> Run<usize> {
    let digits = take(text, u8::is_ascii_digit).iter();
    let number = digits.fold(0u64, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()));
    check_size(number).map(|()| number as usize)
}

pub(crate) fn format(memory: &mut Memory, mut format: &[u8], args: &[Datum]) -> Run<Vec<u8>> {
    let (mut out, mut args) = (Vec::new(), args.iter());
    loop {
        out.extend_from_slice(take(&mut format, |&byte| byte != b'%'));
        if format.split_off_first().is_none() {
            return Ok(out);
        }
        let flags = take(&mut format, |byte| b"-+0".contains(byte));
        let width = take_number(&mut format)?;
        let precision =
            (take(&mut format, |&byte| byte == b'.') == b".").then(|| take_number(&mut format)).transpose()?;
        let bits = match take(&mut format, |byte| b"hlzjt".contains(byte)) {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        let conversion = format.split_off_first().copied().unwrap_or(0);
        if conversion == b'%' {
            out.push(b'%');
            continue;
        }
        let Some(arg) = args.next() else { return undefined("`printf` has too few arguments") };
        let number = arg.defined("an argument of `printf`")?.low_u64();
        let (unsigned, signed, digits) =
            (number & low_mask(bits), sign_extend(number, bits), precision.unwrap_or(1).min(999));
        let (is_negative, text) = match (conversion, f64::from_bits(number)) {
            (b'd' | b'i', _) => (Some(signed < 0), format!("{:0digits$}", signed.unsigned_abs()).into_bytes()),
            (b'u', _) => (None, format!("{unsigned:0digits$}").into_bytes()),
            (b'x', _) => (None, format!("{unsigned:0digits$x}").into_bytes()),
            (b'X', _) => (None, format!("{unsigned:0digits$X}").into_bytes()),
            (b'c', _) => (None, vec![number as u8]),
            (b's', _) => {
                (None, memory.text(arg.pointer("a string")?, precision.map_or(u64::MAX, |limit| limit as u64))?)
            }
            (b'f', x) => (
                Some(x.is_sign_negative()),
                format!("{:.*}", precision.unwrap_or(6).min(999), x.abs()).to_lowercase().into_bytes(),
            ),
            _ => return unsupported(format!("`%{}` in `printf`", conversion.escape_ascii())),
        };
        let sign: &[u8] = match is_negative {
            Some(true) => b"-",
            Some(false) if flags.contains(&b'+') => b"+",
            _ => b"",
        };
        let padding = |byte: u8| vec![byte; width.saturating_sub(sign.len() + text.len())];
        out.extend(match (flags.contains(&b'-'), flags.contains(&b'0')) {
            (true, _) => [sign, &text, &padding(b' ')].concat(),
            (false, true) => [sign, &padding(b'0'), &text].concat(),
            (false, false) => [&padding(b' '), sign, &text].concat(),
        });
    }
}
