//! Response files, `@FILE`, with the quoting of the GNU tools. clang prints its commands with the same.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use terrace::{Diagnostic, Result};

const MAX_NESTING: usize = 32;

/// Takes the words up to the first line break that is not quoted.
pub fn take_line(text: &mut &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(&byte) = text.split_off_first() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(text.split_off_first()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            b'\n' if quote.is_none() => break,
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The words on one line, each in quotes.
pub fn quote(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.extend(b" \"");
        for &byte in word.as_ref().as_bytes() {
            text.extend(b"\"\\$".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
        }
        text.push(b'"');
    }
    text.push(b'\n');
    text
}

/// Puts the words of each `@FILE` in its place. One that names no readable file is an ordinary word.
pub fn expand(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    expand_into(&mut words, arguments, 0).map(|()| words)
}

fn expand_into(words: &mut Vec<OsString>, arguments: &[OsString], depth: usize) -> Result<()> {
    for argument in arguments {
        let path = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        let Some(text) = path.and_then(|path| std::fs::read(path).ok()) else {
            words.push(argument.clone());
            continue;
        };
        if depth == MAX_NESTING {
            return Err(Diagnostic::invalid(format!("the response file `{}` includes itself", argument.display())));
        }
        let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        while !rest.is_empty() {
            expand_into(words, &take_line(&mut rest), depth + 1)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_quoting_of_gnu_tools() {
        let mut text = &b"a\\ b 'c \"d' \"\" -D\"x\ny\"\r\nnext"[..];
        assert_eq!(take_line(&mut text), ["a b", "c \"d", "", "-Dx\ny"]);
        assert_eq!(text, b"next");
    }

    #[test]
    fn any_words_survive_quoting() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut word = || (0..random.usize(..6)).map(|_| b"a \n\"'\\$@\xff"[random.usize(..9)]).collect();
            let words: Vec<_> = (0..4).map(|_| OsString::from_vec(word())).collect();
            assert_eq!(take_line(&mut &quote(&words)[..]), words);
        }
    }
}
