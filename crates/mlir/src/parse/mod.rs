//! Reads MLIR's text: the file, its regions and blocks, and the names of values.

mod affine;
mod attributes;
mod elements;
mod operation;
mod recovery;
mod scanner;
mod types;

pub use affine::AffineScope;
pub use operation::State;
pub(crate) use recovery::Findings;
pub use scanner::MAX_NESTING;
pub(crate) use scanner::{continues_word, hex_bytes};

use crate::*;
use terrace_support::{Diagnostic, HashMap, Result};

/// A value's name in the text, whose type may not be known yet.
#[derive(Clone, Copy)]
pub struct Use {
    offset: u32,
    length: u32,
    /// The number after `#`.
    result: u32,
}

/// A block's argument that an op's syntax declares.
#[derive(Clone, Copy)]
pub struct Argument {
    pub name: Use,
    pub ty: Type,
    /// Where its `loc(...)` is.
    pub location: Option<usize>,
}

#[derive(Clone, Copy)]
enum Located {
    Op(Op),
    Argument(Value),
}

pub struct Parser<'s> {
    source: &'s str,
    text: &'s [u8],
    at: usize,
    depth: u32,
    pub module: Module,
    attr_aliases: HashMap<&'s str, Attr>,
    type_aliases: HashMap<&'s str, Type>,
    known_types: HashMap<&'s [u8], Type>,
    unknown_ops: HashMap<&'static str, &'static OpDef>,
    /// The first value of each name, and how many it names.
    names: HashMap<&'s str, (Value, u32)>,
    /// The names in scope, innermost last.
    scope: Vec<&'s str>,
    /// The stand-ins for names that are used before they are defined.
    forward: HashMap<&'s str, Vec<(Use, Value)>>,
    has_forward_uses: bool,
    /// The labels of the innermost region, each with where it is first named.
    labels: HashMap<&'s str, (Block, usize)>,
    /// Locations may use aliases from the end of the file, so they are read last.
    locations: Vec<(Located, usize)>,
    findings: &'s mut Findings,
}

/// Reads and verifies a module.
pub fn read(bytes: Vec<u8>, dialects: &'static Dialects) -> Result<Module> {
    read_into(bytes, dialects, &mut Findings::default())
}

/// The first `limit` errors that are found in a module, in the order of its text.
pub fn errors_in(bytes: Vec<u8>, dialects: &'static Dialects, limit: usize) -> Vec<Diagnostic> {
    let mut findings = Findings { errors: Vec::new(), limit };
    let last = read_into(bytes, dialects, &mut findings).err();
    findings.errors.extend(last);
    findings.errors.sort_by_key(|error| error.position().map(|position| position.line));
    findings.errors.dedup_by(|a, b| a.to_string() == b.to_string());
    findings.errors
}

fn read_into(bytes: Vec<u8>, dialects: &'static Dialects, findings: &mut Findings) -> Result<Module> {
    if bytes.starts_with(b"ML\xEFR") {
        return Err(Diagnostic::unsupported("MLIR bytecode; turn it into text with `mlir-opt`"));
    }
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return Err(Diagnostic::unsupported("UTF-16 text; save the file as UTF-8"));
    }
    if u32::try_from(bytes.len()).is_err() {
        return Err(Diagnostic::unsupported("a file of more than 4 GB"));
    }
    let source = String::from_utf8(bytes).map_err(|error| {
        Diagnostic::invalid("expected UTF-8 text").at(error.as_bytes(), error.utf8_error().valid_up_to())
    })?;
    let mut parser = Parser {
        source: &source,
        text: source.as_bytes(),
        at: 0,
        depth: 0,
        module: Module::new(dialects),
        attr_aliases: HashMap::default(),
        type_aliases: HashMap::default(),
        known_types: HashMap::default(),
        unknown_ops: HashMap::default(),
        names: HashMap::default(),
        scope: Vec::new(),
        forward: HashMap::default(),
        has_forward_uses: false,
        labels: HashMap::default(),
        locations: Vec::new(),
        findings,
    };
    parser.advance(if source.starts_with('\u{FEFF}') { 3 } else { 0 });
    parser.file()?;
    let mut module = parser.module;
    module.source = source.into_bytes();
    crate::verify::verify_into(&module, findings)?;
    Ok(module)
}

impl<'s> Parser<'s> {
    fn file(&mut self) -> Result<()> {
        let top = self.module.add_block(&[]);
        while self.at < self.text.len() {
            match self.peek() {
                prefix @ (b'#' | b'!') => self.alias(prefix)?,
                _ if self.eat("{-#") => self.resources()?,
                _ => self.statement(top)?,
            }
        }
        self.check_labels()?;
        let mut undefined: Vec<_> = self.forward.values().flatten().map(|entry| entry.0).collect();
        undefined.sort_by_key(|name| name.offset);
        for name in undefined {
            let error = Diagnostic::invalid(format!("`{}` is not defined", self.spelling(name)));
            self.findings.report(error.at(self.text, name.offset as usize))?;
        }
        // The verifier relies on a whole module.
        self.findings.errors.pop().map_or(Ok(()), Err)?;
        if self.has_forward_uses {
            self.module.update_all_operands();
        }
        for (located, offset) in std::mem::take(&mut self.locations) {
            self.at = offset;
            let location = self.attr()?;
            match located {
                Located::Op(op) => self.module.op_locations.insert(op, location),
                Located::Argument(value) => self.module.arg_locations.insert(value, location),
            };
        }
        self.module.root = match self.module.blocks[top].ops[..] {
            [only] if self.module.op(only).name() == "builtin.module" => only,
            _ => {
                let (outer, region) = (self.module.add_block(&[]), self.module.add_region(&[top]));
                let root = Builder::new(&mut self.module, outer, 0).effect("builtin.module", &[]);
                self.module.push_region(root, region);
                root
            }
        };
        Ok(())
    }

    fn alias(&mut self, prefix: u8) -> Result<()> {
        let (start, name) = (self.at, self.prefixed(prefix, "an alias")?);
        if name.contains('.') || self.attr_aliases.contains_key(name) || self.type_aliases.contains_key(name) {
            return self.error_at(start, "expected a new name, without `.`, for the alias");
        }
        self.expect("=")?;
        match prefix {
            b'#' => self.attr().map(|attr| _ = self.attr_aliases.insert(name, attr)),
            _ => self.ty().map(|ty| _ = self.type_aliases.insert(name, ty)),
        }
    }

    fn resources(&mut self) -> Result<()> {
        let key = |p: &mut Self| p.key("a key").and_then(|key| p.expect(":").map(|()| key));
        if !self.sees("#-}") {
            self.separated(|p| {
                let (start, section) = (p.at, key(p)?);
                if !matches!(section, "dialect_resources" | "external_resources") {
                    return p.error_at(start, "expected `dialect_resources` or `external_resources`");
                }
                p.list("{}", |p| {
                    let (start, owner) = (p.at, key(p)?);
                    if section == "dialect_resources" && owner != "builtin" {
                        return Err(
                            Diagnostic::unsupported(format!("resources of the dialect `{owner}`")).at(p.text, start)
                        );
                    }
                    p.list("{}", |p| {
                        let (entry, start, value) = (key(p)?, p.at, p.attr()?);
                        if owner == "builtin" && hex_bytes(value.text()).is_none_or(|bytes| bytes.len() < 4) {
                            return p.error_at(
                                start,
                                "expected a string of hexadecimal bytes that starts with their alignment",
                            );
                        }
                        p.module.resources.push(([section, owner, entry], value));
                        Ok(())
                    })
                })
            })?;
        }
        self.expect("#-}")
    }

    /// Skips a `loc(...)` if one is next, and returns where it is.
    pub fn skip_location(&mut self) -> Result<Option<usize>> {
        let start = self.at;
        if !self.eat("loc") {
            return Ok(None);
        }
        if !self.sees("(") {
            return self.error("expected `(`");
        }
        self.opaque_body(&mut String::new())?;
        Ok(Some(start))
    }

    fn spelling(&self, name: Use) -> &'s str {
        &self.source[name.offset as usize..][..name.length as usize]
    }

    fn is_same_value(&self, left: Use, right: Use) -> bool {
        self.spelling(left) == self.spelling(right) && left.result == right.result
    }

    fn value_name(&mut self) -> Result<Use> {
        Ok(Use {
            offset: self.at as u32,
            length: self.prefixed(b'%', "a value such as `%name`")?.len() as u32,
            result: 0,
        })
    }

    pub fn operand(&mut self) -> Result<Use> {
        let mut name = self.value_name()?;
        if self.peek() == b'#' && self.byte(1).is_ascii_digit() {
            name.result = self.prefixed(b'#', "a number")?[1..].parse().unwrap_or(u32::MAX);
        }
        Ok(name)
    }

    /// Any number of operands with commas between.
    pub fn operands(&mut self) -> Result<Vec<Use>> {
        if self.peek() == b'%' { self.separated(Self::operand) } else { Ok(Vec::new()) }
    }

    /// The name of a new argument, whose type is not written with it.
    pub fn argument(&mut self, ty: Type) -> Result<Argument> {
        Ok(Argument { name: self.value_name()?, ty, location: self.skip_location()? })
    }

    /// `%name: type`.
    pub fn typed_argument(&mut self) -> Result<Argument> {
        let name = self.value_name()?;
        self.expect(":")?;
        Ok(Argument { name, ty: self.ty()?, location: self.skip_location()? })
    }

    fn check_type(&self, name: Use, value: Value, ty: Type) -> Result<Value> {
        match self.module.ty(value) {
            actual if actual == ty => Ok(value),
            actual => self.error_at(
                name.offset as usize,
                format!("`{}` is of type `{actual}`, but `{ty}` is expected", self.spelling(name)),
            ),
        }
    }

    fn pick(&self, name: Use, (first, count): (Value, u32), ty: Type) -> Result<Value> {
        if name.result >= count {
            return self.error_at(name.offset as usize, format!("`{}` has only {count} results", self.spelling(name)));
        }
        self.check_type(name, Value(first.0 + name.result), ty)
    }

    fn resolve(&mut self, name: Use, ty: Type) -> Result<Value> {
        let known = self.names.get(self.spelling(name)).copied();
        if let Some(values) = known.filter(|values| values.0 != Value::NONE) {
            return self.pick(name, values, ty);
        }
        let stand_in = self.module.add_value(ty, Op::NONE, Block::NONE);
        if known.is_some() {
            // The result of a faulty op.
            return Ok(stand_in);
        }
        self.forward.entry(self.spelling(name)).or_default().push((name, stand_in));
        self.has_forward_uses = true;
        Ok(stand_in)
    }

    fn define(&mut self, name: Use, values: (Value, u32)) -> Result<()> {
        let spelling = self.spelling(name);
        if self.names.insert(spelling, values).is_some() {
            return self.error_at(name.offset as usize, format!("`{spelling}` is already defined"));
        }
        self.scope.push(spelling);
        if !self.forward.is_empty() {
            for (earlier, stand_in) in self.forward.remove(spelling).unwrap_or_default() {
                let value = self.pick(earlier, values, self.module.ty(stand_in))?;
                self.module.replace(stand_in, value);
            }
        }
        Ok(())
    }

    fn add_argument(&mut self, block: Block, argument: Argument) -> Result<()> {
        let value = self.module.add_arg(block, argument.ty);
        self.locations.extend(argument.location.map(|offset| (Located::Argument(value), offset)));
        self.define(argument.name, (value, 1))
    }

    pub fn successor(&mut self) -> Result<Block> {
        let (start, label) = (self.at, self.prefixed(b'^', "a block such as `^name`")?);
        Ok(self.labels.entry(label).or_insert_with(|| (self.module.add_block(&[]), start)).0)
    }

    fn check_labels(&self) -> Result<()> {
        let undefined = self.labels.iter().filter(|(_, (block, _))| self.module.blocks[*block].parent == Region::NONE);
        match undefined.min_by_key(|(_, (_, offset))| *offset) {
            Some((label, (_, offset))) => {
                self.error_at(*offset, format!("the block `{label}` is not defined in this region"))
            }
            None => Ok(()),
        }
    }

    /// A region whose first block has `arguments`, or else declares its own.
    pub fn region(&mut self, arguments: &[Argument]) -> Result<Region> {
        let (outer_labels, outer_scope) = (std::mem::take(&mut self.labels), self.scope.len());
        let region = self.region_contents(arguments);
        self.labels = outer_labels;
        self.leave_scope(outer_scope);
        region
    }

    fn leave_scope(&mut self, kept: usize) {
        for name in self.scope.drain(kept..) {
            self.names.remove(name);
        }
    }

    fn region_contents(&mut self, arguments: &[Argument]) -> Result<Region> {
        let (region, mut block) = (self.module.add_region(&[]), Block::NONE);
        self.expect("{")?;
        if !arguments.is_empty() && self.peek() == b'^' {
            return self.error("expected no label on a first block whose arguments are already named");
        }
        if !arguments.is_empty() || !matches!(self.peek(), b'^' | b'}') {
            block = self.module.add_block(&[]);
            self.module.push_block(region, block);
            arguments.iter().try_for_each(|&argument| self.add_argument(block, argument))?;
        }
        while !self.sees("}") {
            if self.peek() != b'^' {
                self.nested(|p| p.statement(block))?;
                continue;
            }
            let start = self.at;
            block = self.successor()?;
            if self.module.blocks[block].parent != Region::NONE {
                return self.error_at(start, "this block is already defined");
            }
            self.module.push_block(region, block);
            if self.sees("(") {
                self.list("()", |p| p.typed_argument().and_then(|argument| p.add_argument(block, argument)))?;
            }
            self.expect(":")?;
        }
        self.check_labels()?;
        self.expect("}")?;
        Ok(region)
    }
}
