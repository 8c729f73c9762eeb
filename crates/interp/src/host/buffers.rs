//! What common functions of the C library do with their pointers, so that a fault is caught before the call.

use crate::calls::Argument;
use crate::{Datum, Interpreter, Run, undefined};
use terrace_support::SmallVec;

/// For each family, a letter for each argument: `s` is a string, `r` and `w` are read and written for as many bytes as
/// the product of the `n`s, and `f` is a format for the rest.
const FAMILIES: &[(&str, &str)] = &[
    (
        "puts atoi atol atoll atof getenv remove strdup fputs strchr strrchr strtol strtoul strtoll strtoull strtod strtof",
        "s",
    ),
    ("fopen rename strstr strpbrk strspn strcspn strcoll strcasecmp", "ss"),
    ("printf", "f"),
    ("fprintf dprintf sprintf", "-f"),
    ("snprintf", "wnf"),
    ("vsnprintf strftime", "wns"),
    ("fgets getcwd", "wn"),
    ("fread qsort", "wnn"),
    ("fwrite", "rnn"),
    ("read pread", "-wn"),
    ("write pwrite", "-rn"),
    ("strncpy", "w-n"),
];

pub(super) fn roles_of(name: &[u8]) -> &'static str {
    FAMILIES.iter().find(|family| family.0.split(' ').any(|each| each.as_bytes() == name)).map_or("", |family| family.1)
}

impl Interpreter<'_> {
    /// Checks the pointers that a native function gets, and lends it those that it may write through.
    pub(super) fn check_buffers(&mut self, roles: &str, args: &[Argument]) -> Run<()> {
        let mut roles = SmallVec::<[u8; 16]>::from_slice(roles.as_bytes());
        let counts = roles.iter().zip(args).filter(|pair| *pair.0 == b'n');
        let size = counts
            .map(|(_, arg)| arg.value.number("a size"))
            .try_fold(1u64, |all, each| each.map(|each| all.saturating_mul(each)))?;
        for (index, arg) in args.iter().enumerate() {
            let Datum::Pointer(pointer) = arg.value else { continue };
            match roles.get(index) {
                // An address that is only printed.
                Some(b'p') => {}
                _ if self.memory.is_dangling(pointer) => {
                    return undefined("the C library gets memory that has been freed");
                }
                Some(b's') => _ = self.memory.text(pointer, u64::MAX)?,
                Some(b'f') => roles.extend(format_roles(&self.memory.text(pointer, u64::MAX)?)),
                Some(b'r') => self.memory.check(false, pointer, size)?,
                Some(b'w') => self.memory.check(true, pointer, size).map(|()| self.memory.lend(pointer))?,
                _ => self.memory.lend(pointer),
            }
        }
        if roles.contains(&b'f') && roles.len() > args.len() {
            undefined("a format needs more arguments than it gets")
        } else {
            Ok(())
        }
    }
}

/// The roles of the arguments that a `printf` format takes, up to the first that it names by number.
fn format_roles(mut format: &[u8]) -> Vec<u8> {
    let mut roles = Vec::new();
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        let length = format[start + 1..].iter().take_while(|byte| b"0123456789.*+-# 'hlLqjzt".contains(byte)).count();
        let (modifiers, rest) = format[start + 1..].split_at(length);
        roles.extend(modifiers.iter().filter(|&&byte| byte == b'*').map(|_| b'-'));
        match rest.first() {
            None | Some(b'$') => break,
            Some(b'%' | b'm') => {}
            // With a precision, the text need not end with a zero.
            Some(b's') if !modifiers.contains(&b'.') && !modifiers.contains(&b'l') => roles.push(b's'),
            Some(b'p') => roles.push(b'p'),
            Some(_) => roles.push(b'-'),
        }
        format = &rest[1..];
    }
    roles
}
