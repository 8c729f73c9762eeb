//! Reads one op, in generic form or by the syntax of its description.

use super::{Argument, Located, Parser, Use};
use crate::signature::Rule;
use crate::syntax::Element;
use crate::*;
use terrace_support::{Diagnostic, Result, SmallVec};

/// What has been read of an op in custom form.
pub struct State {
    pub def: &'static OpDef,
    pub offset: usize,
    /// Each with the index of its field.
    operands: SmallVec<[(u8, Use); 6]>,
    types: SmallVec<[(u8, Type); 6]>,
    /// A bit for each field whose types are settled.
    typed: u64,
    pub attrs: Attrs,
    pub regions: SmallVec<[Region; 2]>,
    pub successors: SmallVec<[Block; 2]>,
    /// The arguments of the next region.
    pub arguments: Vec<Argument>,
}

impl State {
    fn index(&self, field: &str) -> u8 {
        self.def.field(field).expect("a field of the op").index as u8
    }

    pub fn add_operands(&mut self, field: &str, names: impl IntoIterator<Item = Use>) {
        let index = self.index(field);
        self.operands.extend(names.into_iter().map(|name| (index, name)));
    }

    pub fn add_types(&mut self, field: &str, types: impl IntoIterator<Item = Type>) {
        self.add_types_at(self.index(field), types);
    }

    fn add_types_at(&mut self, index: u8, types: impl IntoIterator<Item = Type>) {
        self.types.extend(types.into_iter().map(|ty| (index, ty)));
        self.typed |= 1 << index;
    }

    fn count_at(&self, index: usize) -> usize {
        self.operands.iter().filter(|entry| entry.0 as usize == index).count()
    }

    fn types_at(&self, index: usize) -> impl Iterator<Item = Type> {
        self.types.iter().filter(move |entry| entry.0 as usize == index).map(|entry| entry.1)
    }

    pub fn count(&self, field: &str) -> usize {
        self.count_at(self.index(field).into())
    }

    pub fn types(&self, field: &str) -> Vec<Type> {
        self.types_at(self.index(field).into()).collect()
    }

    /// The first type of a field, or `none`.
    pub fn ty(&self, field: &str) -> Type {
        self.types_at(self.index(field).into()).next().unwrap_or(Type::NONE)
    }

    pub fn attr(&self, name: &str) -> Option<Attr> {
        self.attrs.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn set(&mut self, name: &'static str, attr: Attr) {
        self.attrs.retain(|entry| entry.0 != name);
        self.attrs.push((name, attr));
    }

    /// Spreads a function type over the fields of operands and of results.
    pub fn add_signature(&mut self, ty: Type) {
        let (mut inputs, mut results) = ty.signature();
        let mut last = None;
        for field in &self.def.signature().fields {
            let (types, count) = match field.role {
                Role::Operand => (&mut inputs, self.count_at(field.index)),
                Role::Result => (&mut results, usize::MAX),
                _ => continue,
            };
            let count = if field.role == Role::Result
                && field.count == Count::One
                && self.def.signature().counts[1] != [1, 0]
            {
                1
            } else {
                count
            };
            self.add_types_at(
                field.index as u8,
                types.split_off(..count.min(types.len())).unwrap_or_default().iter().copied(),
            );
            last = if field.role == Role::Operand { Some(field.index as u8) } else { last };
        }
        // What is left over is reported as a wrong number of types.
        self.add_types_at(last.unwrap_or(0), inputs.iter().copied());
    }
}

impl Parser<'_> {
    pub(super) fn operation(&mut self, block: Block) -> Result<()> {
        let mut names: SmallVec<[(Use, u32); 2]> = SmallVec::new();
        let start = self.at;
        while self.peek() == b'%' {
            let name = self.value_name()?;
            match self.after(":", Self::int)?.unwrap_or(1) {
                count @ 1..=0xFFFF_FFFF => names.push((name, count as u32)),
                _ => return self.error("expected a name to stand for at least one result"),
            }
            if !self.eat(",") {
                self.expect("=")?;
                break;
            }
        }
        let op = if self.peek() == b'"' { self.generic_operation()? } else { self.custom_operation()? };
        // Flags that are all off are the same as no attribute.
        let def = self.module.ops[op].def;
        self.module.ops[op].attrs.retain(|(name, attr)| {
            let is_empty = matches!(attr.kind(), AttrKind::Enum(Enum { form: EnumForm::Flags(..), .. }, 0));
            !(is_empty
                && def
                    .field(name)
                    .is_some_and(|field| matches!(field.rule, Rule::Enum(cases) if cases.name != "explicit_fastmath")))
        });
        self.module.push_op(block, op);
        if let Some(offset) = self.skip_location()? {
            self.locations.push((Located::Op(op), offset));
        }
        let results = self.module.ops[op].results.clone();
        let named: usize = names.iter().map(|name| name.1 as usize).sum();
        if named != 0 && named != results.len() {
            return self
                .error_at(start, format!("`{}` has {} results, but {named} are named", def.name, results.len()));
        }
        let mut next = results.start;
        for (name, count) in names {
            self.define(name, (Value(next), count))?;
            next += count;
        }
        Ok(())
    }

    fn generic_operation(&mut self) -> Result<Op> {
        let (start, name) = (self.at, self.key("an op's name")?);
        let dialect = name.split('.').next().unwrap_or_default();
        let def = match self.module.dialects.op(name) {
            Some(def) => def,
            // Only a part of `llvm` is described.
            None if self.module.dialects.has(dialect) && dialect != "llvm" => return self.unknown_op(start, name),
            None => *self.unknown_ops.entry(name).or_insert_with(|| OpDef::unknown(name)),
        };
        let operands = self.list("()", Self::operand)?;
        let successors = if self.sees("[") { self.list("[]", Self::successor)? } else { Vec::new() };
        let mut attrs = Attrs::new();
        match self.sees("<") {
            true if def.spec.traits.has(Traits::UNKNOWN) => {
                attrs.push((print::PROPERTIES, self.enclosed("<>", Self::attr)?))
            }
            true => self.enclosed("<>", |p| p.dictionary(&mut attrs))?,
            false => {}
        }
        let regions = if self.sees("(") { self.list("()", |p| p.region(&[]))? } else { Vec::new() };
        if self.sees("{") {
            self.dictionary(&mut attrs)?;
        }
        self.expect(":")?;
        let (inputs, results) = self.function_type()?.signature();
        if inputs.len() != operands.len() {
            return self.error_at(
                start,
                format!("`{name}` has {} operands, but {} types for them", operands.len(), inputs.len()),
            );
        }
        let operands =
            operands.into_iter().zip(inputs).map(|(name, &ty)| self.resolve(name, ty)).collect::<Result<_>>()?;
        let op = self.module.add_op(def, operands, results, attrs, start as u32);
        self.module.ops[op].successors = successors.into();
        regions.into_iter().for_each(|region| self.module.push_region(op, region));
        Ok(op)
    }

    fn unknown_op<T>(&self, start: usize, name: &str) -> Result<T> {
        match name.split_once('.') {
            Some((dialect, _)) if dialect == "llvm" || !self.module.dialects.has(dialect) => {
                let message = format!("the custom syntax of `{name}`; write it in generic form, as `\"{name}\"(...)`");
                Err(Diagnostic::unsupported(message).at(self.text, start))
            }
            _ => self.error_at(start, format!("there is no op `{name}`")),
        }
    }

    fn custom_operation(&mut self) -> Result<Op> {
        let (offset, name) = (self.at, self.word("an op")?);
        let dialects = self.module.dialects;
        let in_dialect = |dialect: &str| dialects.op(&[dialect, name].concat());
        let Some(def) = dialects.op(name).or_else(|| in_dialect("func.")).or_else(|| in_dialect("builtin.")) else {
            return self.unknown_op(offset, name);
        };
        let mut state = State {
            def,
            offset,
            operands: SmallVec::new(),
            types: SmallVec::new(),
            typed: 0,
            attrs: Attrs::new(),
            regions: SmallVec::new(),
            successors: SmallVec::new(),
            arguments: Vec::new(),
        };
        self.elements_of_syntax(def.syntax(), &mut state)?;
        if let Some(complete) = def.spec.complete {
            complete(self, &mut state)?;
        }
        self.finish(state)
    }

    fn elements_of_syntax(&mut self, elements: &[Element], state: &mut State) -> Result<()> {
        for element in elements {
            match element {
                Element::Literal(token) => self.expect(token)?,
                Element::Space => {}
                Element::Field(field) => self.field(field, state)?,
                Element::Types(field) => {
                    let ty =
                        |p: &mut Self, state: &mut State| p.ty().map(|ty| state.add_types_at(field.index as u8, [ty]));
                    let count = if field.role == Role::Operand { state.count_at(field.index) } else { usize::MAX };
                    state.add_types_at(field.index as u8, []);
                    if field.count != Count::Any || count > 0 && !self.sees(")") {
                        ty(self, state)?;
                        // After its last type, a comma belongs to the rest of the syntax.
                        while field.count == Count::Any && state.types_at(field.index).count() < count && self.eat(",")
                        {
                            ty(self, state)?;
                        }
                    }
                }
                Element::Attributes { keyword: "", .. } if !self.sees("{") => {}
                Element::Attributes { keyword, .. } => {
                    if keyword.is_empty() || self.eat(keyword) {
                        if *keyword == "attrs" {
                            self.expect("=")?;
                        }
                        self.dictionary(&mut state.attrs)?;
                    }
                }
                Element::Optional(group) => {
                    if self.sees_start_of(group) {
                        self.elements_of_syntax(group, state)?;
                    } else if let [.., Element::Field(Field { role: Role::Region, .. })] = group[..] {
                        state.regions.push(self.module.add_region(&[]));
                    }
                }
                Element::Directive(directive, arguments) => (directive.parse)(self, state, arguments)?,
            }
        }
        Ok(())
    }

    fn sees_start_of(&self, group: &[Element]) -> bool {
        match group.iter().find(|element| !matches!(element, Element::Space)) {
            Some(Element::Literal(token)) => self.sees(token),
            Some(Element::Field(field)) => match field.rule {
                Rule::Enum(cases) => cases.position(self.peek_word()).is_some(),
                Rule::Attribute(_) => self.peek() == if field.class() == "name" { b'@' } else { b'"' },
                Rule::Blocks(..) => self.sees("{"),
                _ => self.sees_operand(),
            },
            _ => false,
        }
    }

    /// Whether a value is next, other than the result of the op that follows.
    fn sees_operand(&self) -> bool {
        let end = self.span(1, |byte| super::continues_word(byte) || matches!(byte, b'-' | b' '));
        self.peek() == b'%' && self.byte(end) != b'='
    }

    fn field(&mut self, field: &Field, state: &mut State) -> Result<()> {
        match field.role {
            Role::Operand if field.count != Count::One && self.peek() != b'%' => {}
            Role::Operand | Role::Result => loop {
                state.operands.push((field.index as u8, self.operand()?));
                let comma = self.at;
                if field.count != Count::Any || !self.eat(",") || self.peek() != b'%' {
                    self.at = comma;
                    break;
                }
            },
            Role::Region if field.count == Count::Any => {
                if self.sees("{")
                    && matches!(self.byte(self.span(1, |byte| byte.is_ascii_whitespace())), b'^' | b'}' | b'/')
                {
                    state.regions.extend(self.separated(|p| p.region(&[]))?);
                }
            }
            Role::Region => self.next_region(state)?,
            Role::Successor => state.successors.push(self.successor()?),
            Role::Attribute => {
                let attr = self.field_attr(field)?;
                if state.attr(field.name).is_some() {
                    return self.error(format!("the attribute `{}` is given twice", field.name));
                }
                state.attrs.push((field.name, attr));
            }
        }
        Ok(())
    }

    /// Reads a region with the arguments that have been declared for it, and adds a terminator that is implied.
    pub fn next_region(&mut self, state: &mut State) -> Result<()> {
        let region = self.region(&std::mem::take(&mut state.arguments))?;
        let (spec, position) = (state.def.spec, state.regions.len());
        state.regions.push(region);
        let field =
            state.def.signature().fields.iter().find(|field| field.role == Role::Region && field.position == position);
        let needs_block = spec.implies_terminator || matches!(field.map(|field| field.rule), Some(Rule::Blocks(1, _)));
        if needs_block && self.module.regions[region].blocks.is_empty() {
            let block = self.module.add_block(&[]);
            self.module.push_block(region, block);
        }
        if let (true, &[.., block]) = (spec.implies_terminator, &self.module.regions[region].blocks[..])
            && !self.module.terminator(block).is_some_and(|last| last.is(Traits::TERMINATOR))
        {
            let mut builder = Builder::new(&mut self.module, block, state.offset as u32);
            let terminator = builder.effect(spec.terminator, &[]);
            if builder.module.op(terminator).def().signature().counts[Role::Region as usize][0] == 1 {
                builder.region(terminator, &[]);
            }
        }
        Ok(())
    }

    fn field_attr(&mut self, field: &Field) -> Result<Attr> {
        match (field.rule, field.class()) {
            (Rule::Enum(_), _) if self.peek() == b'#' => self.attr(),
            (Rule::Enum(cases), _) if cases.bracketed => self.enclosed("<>", |p| p.enum_cases(cases)),
            (Rule::Enum(cases), _) => self.enum_cases(cases),
            (_, "unit") => Ok(Attr::UNIT),
            (_, "string") => self.string_attr(),
            (_, "name") => self.symbol_name().map(Attr::string),
            (_, "i32") => self.attr_of(Some(Type::I32)),
            (_, "i64" | "align") => self.attr_of(Some(Type::I64)),
            (_, "index") => self.attr_of(Some(Type::INDEX)),
            (_, "i32s") => self.list("[]", Self::int).map(Attr::i32s),
            (_, "i64s") => self.list("[]", Self::int).map(Attr::i64s),
            _ => self.attr(),
        }
    }

    /// Works out the types that the syntax leaves unsaid, and makes the op.
    fn finish(&mut self, mut state: State) -> Result<Op> {
        let (def, signature) = (state.def, state.def.signature());
        let (mut operands, mut results, mut sizes) = (Values::new(), SmallVec::<[Type; 2]>::new(), Vec::new());
        for field in signature.fields.iter().filter(|field| matches!(field.role, Role::Operand | Role::Result)) {
            let count = if field.role == Role::Operand {
                state.count_at(field.index)
            } else {
                usize::from(field.count == Count::One)
            };
            if state.typed >> field.index & 1 == 0 {
                let types: SmallVec<[Type; 4]> = match field.rule {
                    Rule::Exactly(ty) => std::iter::repeat_n(ty, count).collect(),
                    Rule::Derived(source, derive) => match &signature.fields[source] {
                        Field { role: Role::Attribute, name, .. } => {
                            state.attr(name).and_then(Attr::ty).into_iter().collect()
                        }
                        Field { count: Count::Any, .. } => state.types_at(source).map(derive).collect(),
                        _ => state
                            .types_at(source)
                            .take(1)
                            .flat_map(|ty| std::iter::repeat_n(derive(ty), count))
                            .collect(),
                    },
                    _ => SmallVec::new(),
                };
                state.add_types_at(field.index as u8, types);
            }
            let given = state.types_at(field.index).count();
            if given != count && (field.role == Role::Operand || field.count == Count::One) {
                return self.error_at(
                    state.offset,
                    format!("`{}` has {count} of `{}`, but {given} types for them", def.name, field.name),
                );
            }
            if field.role == Role::Result {
                results.extend(state.types_at(field.index));
                continue;
            }
            let names = state.operands.iter().filter(|entry| entry.0 as usize == field.index);
            for (&(_, name), ty) in names.zip(state.types_at(field.index)) {
                operands.push(self.resolve(name, ty)?);
            }
            sizes.extend(signature.segmented.then_some(count as i64));
        }
        if signature.segmented {
            state.set(SEGMENTS, Attr::i32s(sizes));
        }
        let op = self.module.add_op(def, operands, &results, state.attrs, state.offset as u32);
        self.module.ops[op].successors = state.successors;
        state.regions.into_iter().for_each(|region| self.module.push_region(op, region));
        Ok(op)
    }
}
