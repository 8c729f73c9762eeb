//! Prints IR as `.ll` text.
//!
//! Struct types, attribute groups and metadata get their numbers when they are first printed, and their definitions
//! are written afterwards, so the module is walked only once.

mod attributes;
mod constants;
mod globals;
mod instructions;
mod metadata;

use super::lexer::is_name_byte;
use crate::output::{Callees, Numbering};
use std::ops::Range;
use terrace_ir::*;
use terrace_support::{HashMap, HashSet, IdVec, Result};

/// The whole module. It fails only if a body that had not been read yet is invalid.
pub fn print_module(module: &Module) -> Result<Vec<u8>> {
    let mut printer = Printer { is_whole: true, ..Printer::new(module) };
    printer.whole_module()?;
    Ok(printer.out)
}

/// One definition, for people to read. What it refers to by number is not printed.
pub fn print_function(module: &Module, function: &Function) -> String {
    print_part(module, |printer| printer.function(function.id, Some(function)))
}

/// A function's text, and where its parts are in it.
pub struct Listing {
    pub text: String,
    lines: HashMap<Value, Range<usize>>,
}

impl Listing {
    /// The line of an instruction or of a block's label, with its newline. An entry block without a name has none.
    pub fn line_of(&self, value: Value) -> &str {
        self.lines.get(&value).map_or("", |line| &self.text[line.clone()])
    }

    /// Where that line ends; for an argument, where the function's first line does.
    pub fn end_of(&self, value: Value) -> usize {
        self.lines.get(&value).map_or_else(|| self.lines[&Function::ENTRY.into()].start, |line| line.end)
    }
}

/// Like [`print_function`].
pub fn list_function(module: &Module, function: &Function) -> Listing {
    let mut lines = None;
    let text = print_part(module, |printer| {
        printer.lines = Some(HashMap::default());
        printer.function(function.id, Some(function));
        lines = printer.lines.take();
    });
    Listing { text, lines: lines.unwrap_or_default() }
}

pub fn print_type(module: &Module, ty: Type) -> String {
    print_part(module, |printer| printer.ty(ty))
}

/// A constant with its type, as in `i32 7`.
pub fn print_value(module: &Module, constant: Value) -> String {
    print_part(module, |printer| printer.typed(constant))
}

fn print_part<'a>(module: &'a Module, print: impl FnOnce(&mut Printer<'a>)) -> String {
    let mut printer = Printer::new(module);
    print(&mut printer);
    // Every byte outside of printable ASCII has been escaped.
    String::from_utf8_lossy(&printer.out).into_owned()
}

#[derive(Clone, Copy, Default)]
enum LocalName {
    Named(Str),
    Numbered(u32),
    /// Only a function that would fail the verifier has an operand without a name.
    #[default]
    Missing,
}

/// What one function's values and blocks are called.
#[derive(Default)]
struct LocalNames {
    insts: IdVec<Inst, LocalName>,
    blocks: IdVec<Block, LocalName>,
}

impl LocalNames {
    fn new(function: &Function) -> Self {
        let insts = IdVec::filled(LocalName::Missing, function.inst_capacity());
        let mut names = Self { insts, blocks: IdVec::filled(LocalName::Missing, function.block_capacity()) };
        let (mut count, mut taken) = (0, HashSet::default());
        // Passes copy names freely. The first holder keeps a name, and the others get numbers.
        let mut name = |value: Value| match function.names.get(&value).filter(|&&name| taken.insert(name)) {
            Some(&name) => LocalName::Named(name),
            None => {
                count += 1;
                LocalName::Numbered(count - 1)
            }
        };
        function.args().for_each(|arg| names.insts[arg] = name(arg.into()));
        for block in function.blocks() {
            names.blocks[block] = name(block.into());
            for inst in function.insts(block).filter(|&inst| !function.ty(inst).is_void()) {
                names.insts[inst] = name(inst.into());
            }
        }
        names
    }
}

struct Printer<'a> {
    module: &'a Module,
    /// Whether the whole module is printed, so that no body is out with a pass.
    is_whole: bool,
    out: Vec<u8>,
    callees: Callees,
    structs: Numbering<Type>,
    unnamed_structs: Numbering<Type>,
    unnamed_globals: Numbering<GlobalId>,
    attr_groups: Numbering<AttrSetId>,
    nodes: metadata::Nodes,
    locals: LocalNames,
    /// The names of the blocks that have tags, in the functions whose blocks' addresses have been printed.
    addressed: HashMap<GlobalId, HashMap<u32, LocalName>>,
    /// Where in `out` each set of attachments has been printed after an instruction.
    printed_sets: IdVec<Attachments, Range<usize>>,
    /// The function being printed.
    current: Option<&'a Function>,
    /// Where each instruction and label has been printed, if that is wanted.
    lines: Option<HashMap<Value, Range<usize>>>,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module) -> Self {
        Self {
            module,
            is_whole: false,
            out: Vec::new(),
            callees: Callees::default(),
            structs: Numbering::default(),
            unnamed_structs: Numbering::default(),
            unnamed_globals: Numbering::default(),
            attr_groups: Numbering::default(),
            nodes: metadata::Nodes::default(),
            locals: LocalNames::default(),
            addressed: HashMap::default(),
            printed_sets: IdVec::new(),
            current: None,
            lines: None,
        }
    }

    #[inline]
    fn end_line(&mut self, value: Value, start: usize) {
        if let Some(lines) = &mut self.lines {
            lines.insert(value, start..self.out.len());
        }
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// A keyword after a space, or nothing if it is empty.
    #[inline]
    fn word(&mut self, word: &str) {
        if !word.is_empty() {
            self.out.push(b' ');
            self.text(word);
        }
    }

    #[inline]
    fn word_if(&mut self, condition: bool, word: &str) {
        self.word(if condition { word } else { "" });
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    /// Like [`number`](Self::number), but for so few digits a call that copies them would take most of the time.
    #[inline]
    fn small_number(&mut self, mut number: u32) {
        if number >= 100_000_000 {
            return self.number(number);
        }
        let (mut digits, mut count) = (0u64, 0);
        while count == 0 || number > 0 {
            (digits, count, number) = (digits << 8 | u64::from(number % 10 + u32::from(b'0')), count + 1, number / 10);
        }
        self.out.extend_from_slice(&digits.to_le_bytes());
        self.out.truncate(self.out.len() - 8 + count);
    }

    /// A number between two texts.
    #[inline]
    fn framed(&mut self, before: &str, number: impl itoa::Integer, after: &str) {
        self.text(before);
        self.number(number);
        self.text(after);
    }

    /// Prints `items` with commas between them.
    #[inline]
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            print(self, item);
        }
    }

    fn escaped(&mut self, bytes: &[u8], is_plain: impl Fn(u8) -> bool) {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        for &byte in bytes {
            match is_plain(byte) {
                true => self.out.push(byte),
                false => self.out.extend([b'\\', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]),
            }
        }
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.text("\"");
        self.escaped(bytes, |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\');
        self.text("\"");
    }

    /// A keyword and a string, if there is one.
    fn property(&mut self, before: &str, text: Option<Str>) {
        if let Some(text) = text {
            self.text(before);
            self.quoted(self.module.str(text));
        }
    }

    fn name(&mut self, sigil: &str, name: Str) {
        let name = self.module.str(name);
        self.text(sigil);
        let is_plain = |&byte: &u8| is_name_byte(byte) && byte != b'$';
        match name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(is_plain) {
            true => self.out.extend_from_slice(name),
            false => self.quoted(name),
        }
    }

    #[inline(always)]
    fn local(&mut self, sigil: &str, name: LocalName) {
        match name {
            LocalName::Named(name) => self.name(sigil, name),
            LocalName::Numbered(number) => {
                self.text(sigil);
                self.small_number(number);
            }
            LocalName::Missing => self.text("<deleted>"),
        }
    }

    fn global_name(&mut self, id: GlobalId) {
        match self.module.global(id).name {
            Str::EMPTY => {
                let number = self.unnamed_globals.number(id);
                self.framed("@", number, "");
            }
            name => self.name("@", name),
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        match ty {
            Type::PTR => self.text("ptr"),
            _ if ty.is_int() => {
                self.text("i");
                self.small_number(ty.width());
            }
            _ => self.rarer_type(ty),
        }
    }

    fn rarer_type(&mut self, ty: Type) {
        let module = self.module;
        if let Some(keyword) = ty.keyword() {
            self.text(keyword);
        } else if ty.is_array() {
            let ArrayType { element, count } = module.array_type(ty);
            self.framed("[", count, " x ");
            self.ty(element);
            self.text("]");
        } else if ty.is_struct() {
            let Some(name) = module.struct_type(ty).name else { return self.struct_body(ty) };
            self.structs.number(ty);
            match name {
                Str::EMPTY => {
                    let number = self.unnamed_structs.number(ty);
                    self.framed("%", number, "");
                }
                name => self.name("%", name),
            }
        } else if ty.is_function() {
            let FunctionType { result, params, variadic } = module.function_type(ty);
            self.ty(*result);
            self.text(" (");
            self.list(params, |printer, &param| printer.ty(param));
            self.end_parameters(*variadic, params.len());
        } else if ty.is_target() {
            let TargetType { name, types, ints } = module.target_type(ty);
            self.property("target(", Some(*name));
            for &parameter in types {
                self.text(", ");
                self.ty(parameter);
            }
            ints.iter().for_each(|&int| self.framed(", ", int, ""));
            self.text(")");
        } else {
            self.text(&ty.to_string());
        }
    }

    fn end_parameters(&mut self, variadic: bool, count: usize) {
        self.text(match (variadic, count) {
            (false, _) => ")",
            (true, 0) => "...)",
            (true, _) => ", ...)",
        });
    }

    fn struct_body(&mut self, ty: Type) {
        let definition = self.module.struct_type(ty);
        if definition.opaque {
            return self.text("opaque");
        }
        self.braced(definition.packed, &definition.fields, Self::ty);
    }

    /// The fields of a struct's type or of its value.
    fn braced<T: Copy>(&mut self, packed: bool, fields: &[T], print: impl FnMut(&mut Self, T)) {
        let padding = if fields.is_empty() { "" } else { " " };
        self.text(if packed { "<{" } else { "{" });
        self.text(padding);
        self.list(fields.iter().copied(), print);
        self.text(padding);
        self.text(if packed { "}>" } else { "}" });
    }
}
