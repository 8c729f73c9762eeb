//! Reads the `$` escapes in the text of inline assembly.

use terrace_support::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fragment<'a> {
    Text(&'a [u8]),
    /// `$1` or `${1:k}`.
    Operand {
        number: usize,
        modifier: Option<u8>,
    },
    /// A number that is the same throughout one copy of the assembly, and differs from that of every other.
    UniqueId,
}

/// Of each `$(first$|second$)`, only the variant with the number `dialect` is kept.
pub fn parse_template(mut text: &[u8], dialect: usize) -> Result<Vec<Fragment<'_>>> {
    let mut fragments = Vec::new();
    let mut variant = None;
    while !text.is_empty() {
        let until =
            |wanted: fn(&u8) -> bool| text[1..].iter().position(wanted).map_or(text.len(), |position| position + 1);
        let (size, fragment) = match (text, variant) {
            // Clang marks numbers with `$$` in Intel syntax too, where they have no such mark.
            ([b'$', b'$', b'0'..=b'9' | b'-', ..], _) if dialect != 0 => (2, Fragment::Text(b"")),
            ([b'$', b'$', ..], _) => (2, Fragment::Text(b"$")),
            ([b'$', b'|', ..], None) => (2, Fragment::Text(b"|")),
            ([b'$', b')', ..], None) => (2, Fragment::Text(b"}")),
            ([b'$', mark @ (b'|' | b')'), ..], Some(_)) | ([b'$', mark @ b'(', ..], None) => {
                variant = (*mark != b')').then(|| variant.map_or(0, |number| number + 1));
                text = &text[2..];
                continue;
            }
            ([b'$', b'{', ..], _) => {
                let end = until(|&byte| byte == b'}');
                (end + 1, text.get(end).and_then(|_| braced(&text[2..end])).ok_or_else(|| malformed(text))?)
            }
            ([b'$', ..], _) => {
                let end = until(|byte| !byte.is_ascii_digit());
                (end, braced(&text[1..end]).ok_or_else(|| malformed(text))?)
            }
            _ => {
                let end = until(|&byte| byte == b'$');
                (end, Fragment::Text(&text[..end]))
            }
        };
        if variant.is_none_or(|number| number == dialect) {
            fragments.push(fragment);
        }
        text = &text[size..];
    }
    Ok(fragments)
}

fn braced(inside: &[u8]) -> Option<Fragment<'static>> {
    let (digits, modifier) = match inside {
        b":uid" => return Some(Fragment::UniqueId),
        b":comment" => return Some(Fragment::Text(b"//")),
        b":private" => return Some(Fragment::Text(b".L")),
        [digits @ .., b':', modifier] => (digits, Some(*modifier)),
        digits => (digits, None),
    };
    Some(Fragment::Operand { number: str::from_utf8(digits).ok()?.parse().ok()?, modifier })
}

fn malformed(text: &[u8]) -> Diagnostic {
    let start = text[..text.len().min(12)].escape_ascii();
    Diagnostic::invalid(format!("inline assembly has `{start}`; expected `$$`, `$0` or `${{0:modifier}}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_dialects_are_read() {
        let operand = |number, modifier| Fragment::Operand { number, modifier };
        let expected =
            [Fragment::Text(b"x"), operand(1, Some(b'k')), Fragment::Text(b"$"), Fragment::UniqueId, operand(10, None)];
        assert_eq!(parse_template(b"x$($0$|${1:k}$)$$${:uid}$10", 1).unwrap(), expected);
        for text in ["$", "$x", "${0", "${0:kk}", "$($("] {
            assert!(parse_template(text.as_bytes(), 0).is_err(), "{text}");
        }
    }
}
