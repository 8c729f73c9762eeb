//! A stream's contents as text for GNU as.

use crate::binary::Property;
use crate::stream::Late;
use crate::stream::{Constant, constant_pool};
use crate::{Attribute, Cfi, Context, Error, Expr, FileId, Fill, Label, Line, LineFlags, Result};
use crate::{SectionFlags, SectionId, SectionKind, Symbol, Target, Value};
use std::fmt::Arguments;
use std::io::Write;
use terrace_support::{HashMap, HashSet};

/// Text that only all pieces together decide.
enum Hole {
    Number(u32),
    PieceNumber,
    FileNumber(FileId),
    PltUnlessLocal(Symbol),
}

#[derive(Default)]
pub(crate) struct TextPiece {
    text: Vec<u8>,
    holes: Vec<(usize, Hole)>,
    used: Vec<Symbol>,
    defined: Vec<Symbol>,
    /// Those that the linker or loader may replace.
    exported: Vec<Symbol>,
    declared_if_used: Vec<(Symbol, Attribute)>,
    constants: Vec<Constant>,
}

/// Collects text. `write!` works on it, and cannot fail.
pub struct TextSink<'a> {
    context: &'a Context,
    piece: TextPiece,
    /// The section that the next directive needs, unless the text has switched to it already.
    pending_section: Option<SectionId>,
}

impl<'a> TextSink<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self { context, piece: TextPiece::default(), pending_section: Some(context.text_section()) }
    }

    pub(crate) fn finish(self) -> TextPiece {
        self.piece
    }

    /// Where a jump or call goes: through the PLT, unless the file defines it as local.
    pub fn branch_target(&mut self, target: Target) {
        self.target(target);
        if let Target::Symbol(symbol) = target {
            self.hole(Hole::PltUnlessLocal(symbol));
        }
    }

    pub fn push(&mut self, text: &str) {
        self.enter_section();
        self.piece.text.extend_from_slice(text.as_bytes());
    }

    pub fn write_fmt(&mut self, arguments: Arguments) {
        self.enter_section();
        self.piece.text.write_fmt(arguments).expect("a vector accepts any write");
    }

    pub fn target(&mut self, target: Target) {
        match target {
            Target::Symbol(symbol) => {
                self.piece.used.push(symbol);
                self.name(self.context.name(symbol));
            }
            Target::Label(label) => {
                self.push(".L.");
                self.hole(Hole::PieceNumber);
                write!(self, ".{}", label.0);
            }
        }
    }

    pub fn value(&mut self, value: Value) {
        if let Some(plus) = value.plus {
            self.target(plus);
        }
        if let Some(modifier) = value.modifier.name() {
            write!(self, "@{modifier}");
        }
        if let Some(minus) = value.minus {
            self.push("-");
            self.target(minus);
        }
        match value.as_constant() {
            Some(number) => write!(self, "{number}"),
            None if value.addend != 0 => write!(self, "{:+}", value.addend),
            None => {}
        }
    }

    fn hole(&mut self, hole: Hole) {
        self.piece.holes.push((self.piece.text.len(), hole));
    }

    fn name(&mut self, name: &[u8]) {
        self.enter_section();
        write_name(&mut self.piece.text, name, false);
    }

    fn string(&mut self, bytes: &[u8]) {
        self.push("\"");
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.piece.text.extend([b'\\', byte]),
                b' '..=b'~' => self.piece.text.push(byte),
                _ => self.piece.text.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.push("\"");
    }

    pub(crate) fn switch_section(&mut self, section: SectionId) {
        // Naming a section creates it, even if it stays empty.
        if self.pending_section != Some(self.context.text_section()) {
            self.enter_section();
        }
        self.pending_section = Some(section);
        if section != self.context.text_section() {
            self.enter_section();
        }
    }

    fn enter_section(&mut self) {
        let Some(id) = self.pending_section.take() else { return };
        if id == self.context.text_section() {
            return self.push("\t.text\n");
        }
        let section = &self.context.sections[id];
        self.push("\t.section\t");
        if is_plain(&section.name) {
            self.name(&section.name)
        } else {
            self.string(&section.name)
        }
        self.push(",\"");
        let letters = SectionFlags::LETTERS.iter().filter(|row| section.flags.contains(row.0)).map(|row| row.1);
        self.piece.text.extend(letters.chain(section.linked_to.map(|_| b'o')).chain(section.group.map(|_| b'G')));
        write!(self, "\",@{}", SectionKind::NAMES[section.kind as usize].1);
        if section.flags.contains(SectionFlags::MERGE) {
            write!(self, ",{}", section.entry_size);
        }
        for (symbol, suffix) in [(section.linked_to, ""), (section.group, ",comdat")] {
            if let Some(symbol) = symbol {
                self.push(",");
                self.target(symbol.into());
                self.push(suffix);
            }
        }
        if let Some(unique) = section.unique {
            write!(self, ",unique,{unique}");
        }
        self.push("\n");
    }

    pub(crate) fn bind(&mut self, label: Label) {
        self.target(label.into());
        self.push(":\n");
    }

    pub(crate) fn define(&mut self, symbol: Symbol) {
        self.piece.defined.push(symbol);
        self.target(symbol.into());
        self.push(":\n");
    }

    /// Starts a directive whose first operand is `target`.
    fn about(&mut self, directive: &str, target: impl Into<Target>, rest: &str) {
        write!(self, "\t{directive}\t");
        self.target(target.into());
        self.push(rest);
    }

    fn value_line(&mut self, before: &str, value: Value) {
        self.push(before);
        self.value(value);
        self.push("\n");
    }

    pub(crate) fn equate_label(&mut self, label: Label, expr: Expr) {
        self.about(".set", label, ", ");
        match expr {
            Expr::Value(value) => self.value_line("", value),
            Expr::Binary(op, left, right) => {
                self.push("(");
                self.value(left);
                write!(self, "){}(", op.spelling());
                self.value(right);
                self.push(")\n");
            }
        }
    }

    pub(crate) fn property(&mut self, symbol: Symbol, property: Property<Target>) {
        match property {
            Property::Attribute(attribute) => {
                let (directive, rest) = match attribute {
                    Attribute::Local => (".local", "\n"),
                    Attribute::Global => (".globl", "\n"),
                    Attribute::Weak => (".weak", "\n"),
                    Attribute::Hidden => (".hidden", "\n"),
                    Attribute::Protected => (".protected", "\n"),
                    Attribute::Internal => (".internal", "\n"),
                    Attribute::NoType => (".type", ",@notype\n"),
                    Attribute::Function => (".type", ",@function\n"),
                    Attribute::Object => (".type", ",@object\n"),
                    Attribute::ThreadLocal => (".type", ",@tls_object\n"),
                    Attribute::IndirectFunction => (".type", ",@gnu_indirect_function\n"),
                };
                self.about(directive, symbol, rest);
                if matches!(attribute, Attribute::Global | Attribute::Weak | Attribute::IndirectFunction) {
                    self.piece.exported.push(symbol);
                }
            }
            Property::AttributeIfUsed(attribute) => self.piece.declared_if_used.push((symbol, attribute)),
            Property::Size(value) | Property::Alias(value) => {
                self.about(if matches!(property, Property::Size(_)) { ".size" } else { ".set" }, symbol, "");
                self.value_line(", ", value);
            }
            Property::Common { size, alignment } => self.about(".comm", symbol, &format!(",{size},{alignment}\n")),
            Property::Version(versioned) => {
                self.about(".symver", symbol, ", ");
                self.value_line("", Value::of(versioned));
            }
            Property::SourceFile => {
                self.push("\t.file\t");
                self.string(self.context.name(symbol));
                self.push("\n");
            }
        }
    }

    pub(crate) fn ident(&mut self, text: &[u8]) {
        self.push("\t.ident\t");
        self.string(text);
        self.push("\n");
    }

    pub(crate) fn align(&mut self, log2: u8, fill: Fill, max_skip: Option<u32>) {
        match (fill, max_skip) {
            // To GNU as, a limit of zero means no limit.
            (_, Some(0)) => {}
            (Fill::Default, None) => writeln!(self, "\t.p2align\t{log2}"),
            (Fill::Default, Some(limit)) => writeln!(self, "\t.p2align\t{log2},,{limit}"),
            (Fill::Byte(byte), None) => writeln!(self, "\t.p2align\t{log2},{byte}"),
            (Fill::Byte(byte), Some(limit)) => writeln!(self, "\t.p2align\t{log2},{byte},{limit}"),
        }
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        for line in bytes.chunks(64) {
            if line.iter().all(|&byte| byte == 0) {
                writeln!(self, "\t.skip\t{}", line.len());
                continue;
            }
            self.push("\t.ascii\t");
            self.string(line);
            self.push("\n");
        }
    }

    pub(crate) fn integer(&mut self, number: u64, size: u8) {
        self.data(Value::constant((number & u64::MAX >> (64 - 8 * size)) as i64), size);
    }

    pub(crate) fn data(&mut self, value: Value, size: u8) {
        self.value_line(["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][size.ilog2() as usize], value);
    }

    pub(crate) fn fill(&mut self, count: Value, byte: u8) -> Result<()> {
        if count.as_constant() != Some(0) {
            self.push("\t.skip\t");
            self.value(count);
            if byte == 0 { self.push("\n") } else { writeln!(self, ", {byte}") }
        }
        Ok(())
    }

    pub(crate) fn leb128(&mut self, value: Value, signed: bool) {
        self.value_line(if signed { "\t.sleb128\t" } else { "\t.uleb128\t" }, value);
    }

    pub(crate) fn constant(&mut self, constant: Constant) {
        self.piece.constants.push(constant);
    }

    pub(crate) fn start_frame(&mut self) {
        self.push("\t.cfi_startproc\n");
    }

    pub(crate) fn end_frame(&mut self) {
        self.push("\t.cfi_endproc\n");
    }

    pub(crate) fn cfi(&mut self, cfi: Cfi) {
        match cfi {
            Cfi::DefCfa(register, offset) => writeln!(self, "\t.cfi_def_cfa {register}, {offset}"),
            Cfi::DefCfaRegister(register) => writeln!(self, "\t.cfi_def_cfa_register {register}"),
            Cfi::DefCfaOffset(offset) => writeln!(self, "\t.cfi_def_cfa_offset {offset}"),
            Cfi::AdjustCfaOffset(change) => writeln!(self, "\t.cfi_adjust_cfa_offset {change}"),
            Cfi::Offset(register, offset) => writeln!(self, "\t.cfi_offset {register}, {offset}"),
            Cfi::RelOffset(register, offset) => writeln!(self, "\t.cfi_rel_offset {register}, {offset}"),
            Cfi::Restore(register) => writeln!(self, "\t.cfi_restore {register}"),
            Cfi::Undefined(register) => writeln!(self, "\t.cfi_undefined {register}"),
            Cfi::SameValue(register) => writeln!(self, "\t.cfi_same_value {register}"),
            Cfi::Register(saved, holder) => writeln!(self, "\t.cfi_register {saved}, {holder}"),
            Cfi::RememberState => self.push("\t.cfi_remember_state\n"),
            Cfi::RestoreState => self.push("\t.cfi_restore_state\n"),
            Cfi::ArgsSize(size) => {
                let mut bytes = vec![gimli::DW_CFA_GNU_args_size.0];
                crate::cfi::push_unsigned(&mut bytes, size.into());
                bytes.into_iter().for_each(|byte| self.cfi(Cfi::Escape(byte)));
            }
            Cfi::Escape(byte) => writeln!(self, "\t.cfi_escape {byte}"),
            Cfi::Personality(encoding, symbol) => {
                self.value_line(&format!("\t.cfi_personality {encoding}, "), Value::of(symbol))
            }
            Cfi::Lsda(encoding, target) => self.value_line(&format!("\t.cfi_lsda {encoding}, "), Value::of(target)),
            Cfi::SignalFrame => self.push("\t.cfi_signal_frame\n"),
            Cfi::NoInitialState => {
                // It comes straight after `.cfi_startproc`, on whose line it belongs.
                self.piece.text.pop();
                self.push(" simple\n");
            }
        }
    }

    pub(crate) fn late(&mut self, number: Late) {
        self.push("\t.long\t");
        self.hole(match number {
            Late::File(file) => Hole::FileNumber(file),
            Late::Number(key) => Hole::Number(key),
        });
        self.push("\n");
    }

    pub(crate) fn line(&mut self, Line { file, line, column, flags }: Line) {
        self.push("\t.loc\t");
        self.hole(Hole::FileNumber(file));
        write!(self, " {line} {column} is_stmt {}", u8::from(flags.contains(LineFlags::STATEMENT)));
        for (flag, word) in [(LineFlags::PROLOGUE_END, " prologue_end"), (LineFlags::EPILOGUE_BEGIN, " epilogue_begin")]
        {
            if flags.contains(flag) {
                self.push(word);
            }
        }
        self.push("\n");
    }
}

/// Appends a symbol's name, in quotes if it needs them or `is_reserved` says so.
pub fn write_name(text: &mut Vec<u8>, name: &[u8], is_reserved: bool) {
    if is_plain(name) && !is_reserved {
        return text.extend_from_slice(name);
    }
    // Within a name, GNU as knows only these two escapes. `join` refuses names with a line break.
    text.push(b'"');
    for &byte in name {
        if matches!(byte, b'"' | b'\\') {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.push(b'"');
}

fn is_plain(name: &[u8]) -> bool {
    matches!(name, [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$'))
}

pub(crate) fn join(context: &Context, pieces: impl Iterator<Item = TextPiece>) -> Result<Vec<u8>> {
    let mut pieces: Vec<_> = pieces.collect();
    let constants = pieces.iter_mut().flat_map(|piece| std::mem::take(&mut piece.constants)).collect();
    pieces.extend(constant_pool(context, constants)?.into_text());

    let mut used = HashSet::default();
    for &symbol in pieces.iter().flat_map(|piece| &piece.used) {
        if used.insert(symbol) && context.name(symbol).iter().any(|byte| matches!(byte, b'\n' | 0)) {
            return Err(Error(format!(
                "assembly text cannot spell the name `{}`",
                context.name(symbol).escape_ascii()
            )));
        }
    }
    let mut head = TextSink::new(context);
    let mut file_numbers = HashMap::default();
    for (_, hole) in pieces.iter().flat_map(|piece| &piece.holes) {
        if let &Hole::FileNumber(file) = hole
            && !file_numbers.contains_key(&file)
        {
            file_numbers.insert(file, file_numbers.len() + 1);
            write!(head, "\t.file\t{} ", file_numbers.len());
            head.string(&context.files[file]);
            head.push("\n");
        }
    }
    for &(symbol, attribute) in pieces.iter().flat_map(|piece| &piece.declared_if_used) {
        if used.contains(&symbol) {
            head.property(symbol, Property::Attribute(attribute));
        }
    }
    let mut local: HashSet<Symbol> = pieces.iter().flat_map(|piece| &piece.defined).copied().collect();
    pieces.iter().flat_map(|piece| &piece.exported).for_each(|symbol| _ = local.remove(symbol));
    for (number, piece) in pieces.into_iter().enumerate() {
        let mut copied = 0;
        for (offset, hole) in piece.holes {
            head.piece.text.extend_from_slice(&piece.text[copied..offset]);
            copied = offset;
            let filling = match hole {
                Hole::Number(key) => &context.late_number(key).to_string(),
                Hole::PieceNumber => &number.to_string(),
                Hole::FileNumber(file) => &file_numbers[&file].to_string(),
                Hole::PltUnlessLocal(symbol) if local.contains(&symbol) || context.is_private(symbol) => "",
                Hole::PltUnlessLocal(_) => "@PLT",
            };
            head.piece.text.extend_from_slice(filling.as_bytes());
        }
        head.piece.text.extend_from_slice(&piece.text[copied..]);
    }
    Ok(head.piece.text)
}
