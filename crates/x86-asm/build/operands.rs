//! Reads a line's operands: what each accepts, and where its bits go.

use terrace_x86_row::{Role, Row, flag, kind};

pub fn size_letter(operands: &[&str]) -> Option<char> {
    operands.iter().flat_map(|operand| operand.chars()).find(char::is_ascii_uppercase)
}

pub fn follow_vector_length(operands: &[&str]) -> bool {
    operands.iter().any(|operand| operand.starts_with(['v', 'h']) || *operand == "mv")
}

/// Fills in the operands for an operand size of `size` bits and the row's vector length.
pub fn fill<'a>(
    row: &mut Row,
    operands: impl Iterator<Item = &'a str>,
    size: u8,
    in_opcode: bool,
    roles: Option<&str>,
) {
    let mut placed = Vec::new();
    for (index, operand) in operands.enumerate() {
        let operand = match (operand, size) {
            ("sV", _) => format!("s8of{size}"),
            ("iB" | "iV", 64) => "s32".into(),
            _ => operand.replace(['B', 'V', 'Y', 'Q'], &size.to_string()),
        };
        if let Some((accepts, role)) = unplaced(&operand) {
            (row.accepts[index], row.roles[index]) = (accepts, role);
        } else {
            row.accepts[index] = operand.split('/').fold(0, |accepts, part| accepts | register_or_memory(row, part));
            placed.push(index);
        }
    }
    let in_memory = placed.iter().find(|&&index| row.accepts[index] & (kind::MEMORY | kind::VSIB) != 0);
    let rm = in_memory.or(placed.last()).copied();
    let mut others = [Role::Reg, Role::Vvvv, Role::InImmediate].into_iter().skip(row.has(flag::DIGIT).into());
    for (position, &index) in placed.iter().enumerate() {
        row.roles[index] = match roles.map(|roles| roles.as_bytes()[position]) {
            Some(b'M') => Role::Rm,
            Some(b'V') => Role::Vvvv,
            Some(_) => Role::Reg,
            None if in_opcode => Role::InOpcode,
            None if rm == Some(index) => Role::Rm,
            None => others.next().expect("at most four registers"),
        };
    }
}

/// Operands that take no register field.
fn unplaced(operand: &str) -> Option<(u64, Role)> {
    Some(match operand {
        "a8" => (kind::AL, Role::Implied),
        "a16" => (kind::AX, Role::Implied),
        "a32" => (kind::EAX, Role::Implied),
        "a64" => (kind::RAX, Role::Implied),
        "cl" => (kind::CL, Role::Implied),
        "dx" => (kind::DX, Role::Implied),
        "xmm0" => (kind::XMM0, Role::Implied),
        "st0" => (kind::ST0, Role::Implied),
        "fs" => (kind::FS, Role::Implied),
        "gs" => (kind::GS, Role::Implied),
        "1" => (kind::ONE, Role::Implied),
        "i8" => (kind::I8, Role::Immediate(1)),
        "i16" => (kind::I16, Role::Immediate(2)),
        "i32" => (kind::I32, Role::Immediate(4)),
        "i64" => (kind::I64, Role::Immediate(8)),
        "s8" | "s8of64" => (kind::S8, Role::SignedImmediate(1)),
        "s8of16" => (kind::S8_OF_16, Role::SignedImmediate(1)),
        "s8of32" => (kind::S8_OF_32, Role::SignedImmediate(1)),
        "s32" => (kind::S32, Role::SignedImmediate(4)),
        "rel8" => (kind::TARGET, Role::Relative(1)),
        "rel32" => (kind::TARGET, Role::Relative(4)),
        "rel" => (kind::TARGET, Role::Relaxed),
        _ => return None,
    })
}

fn register_or_memory(row: &mut Row, operand: &str) -> u64 {
    let digits = operand.find(|letter: char| letter.is_ascii_digit()).unwrap_or(operand.len());
    let bytes = (operand[digits..].parse::<u16>().unwrap_or(0) / 8) as u8;
    let full = 16 << row.length;
    let general = || [kind::R8, kind::R16, kind::R32, kind::R64][bytes.ilog2() as usize];
    let by_width = |kinds: [u64; 3], bytes: u8| kinds[usize::from(bytes / 32)];
    let vector = |bytes| by_width([kind::XMM, kind::YMM, kind::ZMM], bytes);
    let (register, memory) = match &operand[..digits] {
        "r" => (general(), None),
        "rm" => (general(), Some(bytes)),
        "m" => (0, Some(bytes)),
        "x" => (kind::XMM, None),
        "y" => (kind::YMM, None),
        "xm" => (kind::XMM, Some(bytes)),
        "ym" => (kind::YMM, Some(bytes)),
        "v" | "n" => (vector(full), None),
        "h" => (vector(full / 2), None),
        "mv" => (0, Some(full)),
        "vm" => (vector(full), Some(full)),
        "hm" => (vector(full / 2), Some(full / 2)),
        "qm" => (kind::XMM, Some(full / 4)),
        "om" => (kind::XMM, Some(full / 8)),
        "k" => (kind::MASK, None),
        "st" => (kind::ST, None),
        "sreg" => (kind::SEGMENT, None),
        "cr" => (kind::CONTROL, None),
        "dr" => (kind::DEBUG, None),
        class @ ("vsib" | "hsib") => {
            row.memory_size = bytes;
            return by_width(
                [kind::VSIB_XMM, kind::VSIB_YMM, kind::VSIB_ZMM],
                if class == "vsib" { full } else { full / 2 },
            );
        }
        _ => panic!("unknown operand `{operand}`"),
    };
    row.memory_size = memory.unwrap_or(row.memory_size);
    register | memory.map_or(0, kind::memory)
}
