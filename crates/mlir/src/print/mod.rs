//! Writes MLIR's text, in custom or generic form.

mod attributes;

pub use attributes::Text;

use crate::signature::Rule;
use crate::syntax::{Element, anchor};
use crate::*;
use terrace_support::{HashMap, IdVec, SmallVec};

/// Where an unknown op keeps what stands in its `<...>`. No text can name an attribute so.
pub(crate) const PROPERTIES: &str = "";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Custom,
    Generic,
}

pub fn print(module: &Module, form: Form) -> String {
    let mut printer = Printer::new(module, form);
    printer.text.out.reserve(module.source.len());
    printer.operation(module.op(module.root));
    printer.resources();
    let mut aliases: Vec<_> = printer.text.aliases.take().into_iter().flatten().collect();
    aliases.sort_by_key(|alias| alias.1);
    let mut header = Text::default();
    for (attr, number) in aliases {
        header.alias(attr, number);
        header.put(&format!(" = {attr}\n"));
    }
    printer.text.out.insert_str(0, &header.out);
    printer.text.out + "\n"
}

pub struct Printer<'a> {
    pub text: Text,
    module: &'a Module,
    form: Form,
    numbers: IdVec<Value, u32>,
    labels: IdVec<Block, u32>,
    indent: usize,
    /// Whether the next token may follow an op's name or a word without a space.
    glued: bool,
}

impl<'a> Printer<'a> {
    pub fn new(module: &'a Module, form: Form) -> Self {
        let text = Text { out: String::new(), aliases: Some(HashMap::default()) };
        let (numbers, labels) = (IdVec::filled(0, module.values.len()), IdVec::filled(0, module.blocks.len()));
        let mut printer = Self { text, module, form, numbers, labels, indent: 0, glued: false };
        printer.number(module.op(module.root), [0, 0]);
        printer
    }

    /// Numbers a region's own arguments and results first, so that the regions inside can each go on from there.
    fn number(&mut self, op: OpRef, outer: [u32; 2]) {
        for region in 0..op.data().regions.len() {
            let [mut args, mut results] = outer;
            let mut holders = Vec::new();
            for (label, &block) in op.blocks(region).iter().enumerate() {
                self.labels[block] = label as u32;
                for &arg in &self.module.blocks[block].args {
                    (self.numbers[arg], args) = (args, args + 1);
                }
                for &inner in &self.module.blocks[block].ops {
                    let data = &self.module.ops[inner];
                    data.results.clone().for_each(|result| self.numbers[Value(result)] = results);
                    results += u32::from(!data.results.is_empty());
                    holders.extend((!data.regions.is_empty()).then_some(inner));
                }
            }
            holders.into_iter().for_each(|inner| self.number(self.module.op(inner), [args, results]));
        }
    }

    /// Separates what follows from what came, unless that opens a bracket.
    pub fn space(&mut self) -> &mut Text {
        if !matches!(self.text.out.as_bytes().last(), Some(b' ' | b'(' | b'[' | b'<') | None) {
            self.text.out.push(' ');
        }
        &mut self.text
    }

    /// A keyword or punctuation, with the usual space before it.
    pub fn token(&mut self, token: &str) {
        let after_word =
            self.text.out.as_bytes().last().is_some_and(|&byte| parse::continues_word(byte) || byte == b']');
        match token {
            "," | ")" | "]" | ">" => {}
            "(" | "[" | "<" if after_word => {}
            _ => _ = self.space(),
        }
        self.text.put(token);
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.text.put(", ");
            }
            each(self, item);
        }
    }

    /// A list between two brackets, given as in `"()"`.
    pub fn enclosed<T>(&mut self, brackets: &str, items: impl IntoIterator<Item = T>, each: impl FnMut(&mut Self, T)) {
        self.token(&brackets[..1]);
        self.list(items, each);
        self.token(&brackets[1..]);
    }

    fn write_name(text: &mut Text, module: &Module, numbers: &IdVec<Value, u32>, value: Value) {
        let definition = module.definition(value);
        text.put(if definition.is_some() { "%" } else { "%arg" });
        text.int(numbers[value].into());
        if let Some(op) = definition.filter(|op| op.data().results.len() > 1) {
            text.put("#");
            text.int((value.0 - op.result().0).into());
        }
    }

    pub fn value(&mut self, value: Value) {
        self.space();
        Self::write_name(&mut self.text, self.module, &self.numbers, value);
    }

    pub fn values(&mut self, values: &[Value]) {
        self.list(values.iter().copied(), Self::value);
    }

    pub fn ty(&mut self, ty: Type) {
        self.space().ty(ty);
    }

    pub fn types_of(&mut self, values: &[Value]) {
        self.list(values, |printer, &value| printer.ty(printer.module.ty(value)));
    }

    pub fn attr(&mut self, attr: Attr) {
        self.space().attr(attr);
    }

    pub fn int(&mut self, value: i64) {
        self.space().int(value);
    }

    pub fn symbol_name(&mut self, name: &str) {
        self.space().put("@");
        self.text.key(name);
    }

    /// An expression whose dimensions and symbols are `values`.
    pub fn affine_expr(&mut self, expr: &AffineExpr, dims: usize, values: &[Value]) {
        self.space();
        self.text.expr(expr, 0, &|text, is_symbol, number| {
            text.put(if is_symbol { "symbol(" } else { "" });
            Self::write_name(text, self.module, &self.numbers, values[if is_symbol { dims + number } else { number }]);
            text.put(if is_symbol { ")" } else { "" });
        });
    }

    pub fn successor(&mut self, block: Block) {
        self.space().put("^bb");
        self.text.int(self.labels[block].into());
    }

    pub fn location_of(&mut self, arg: Value) {
        if let Some(&location) = self.module.arg_locations.get(&arg) {
            self.attr(location);
        }
    }

    /// `%name: type`.
    pub fn typed_argument(&mut self, arg: Value) {
        self.value(arg);
        self.text.put(":");
        self.types_of(&[arg]);
    }

    pub fn new_line(&mut self) {
        self.text.put("\n");
        self.text.out.extend(std::iter::repeat_n("  ", self.indent));
    }

    /// The attributes that `keep` picks, after `keyword`, if there are any.
    pub fn attributes(&mut self, op: OpRef, keyword: &str, keep: &dyn Fn(&str) -> bool) {
        let mut entries: SmallVec<[NamedAttr; 4]> =
            op.data().attrs.iter().copied().filter(|entry| keep(entry.0)).collect();
        if !entries.is_empty() {
            self.space().put(keyword);
            self.text.put(if keyword == "attrs" { " =" } else { "" });
            self.space().dictionary(&mut entries);
        }
    }

    /// One of the op's regions, without what its syntax implies.
    pub fn region(&mut self, op: OpRef, region: usize) {
        let names_args =
            op.is(Traits::NAMES_ARGS) && (region == 0 || op.def().signature().counts[Role::Region as usize][0] == 0);
        self.blocks(op, region, Some(names_args));
    }

    /// `names_args` is `None` in the generic form, which implies nothing.
    fn blocks(&mut self, op: OpRef, region: usize, names_args: Option<bool>) {
        self.space().put("{");
        let spec = op.def().spec;
        for (label, &block) in op.blocks(region).iter().enumerate() {
            let BlockData { args, ops, .. } = &self.module.blocks[block];
            let needs_label =
                if args.is_empty() { ops.is_empty() && names_args.is_none() } else { names_args != Some(true) };
            if label > 0 || needs_label {
                self.new_line();
                self.text.put("^bb");
                self.text.int(label as i64);
                if !args.is_empty() {
                    self.enclosed("()", args, |printer, &arg| {
                        printer.typed_argument(arg);
                        printer.location_of(arg);
                    });
                }
                self.text.put(":");
            }
            let is_implied = |last: OpRef| {
                let is_bare =
                    last.operands().is_empty() && last.data().attrs.is_empty() && last.data().regions.is_empty();
                names_args.is_some() && spec.implies_terminator && last.name() == spec.terminator && is_bare
            };
            self.indent += 1;
            for &inner in &ops[..ops.len() - usize::from(self.module.terminator(block).is_some_and(is_implied))] {
                self.new_line();
                self.operation(self.module.op(inner));
            }
            self.indent -= 1;
        }
        self.new_line();
        self.text.put("}");
    }

    pub fn operation(&mut self, op: OpRef) {
        let count = op.data().results.len();
        if count > 0 {
            self.text.put("%");
            self.text.int(self.numbers[op.result()].into());
            if count > 1 {
                self.text.put(":");
                self.text.int(count as i64);
            }
            self.text.put(" = ");
        }
        let start = self.text.out.len();
        if self.form == Form::Generic || op.is(Traits::UNKNOWN) || self.custom(op).is_none() {
            self.text.out.truncate(start);
            self.generic(op);
        }
        if let Some(&location) = self.module.op_locations.get(&op.id) {
            self.attr(location);
        }
    }

    fn generic(&mut self, op: OpRef) {
        let (data, signature) = (op.data(), op.def().signature());
        self.text.quoted(op.name());
        self.text.put("(");
        self.values(op.operands());
        self.text.put(")");
        if !data.successors.is_empty() {
            self.text.put("[");
            self.list(data.successors.iter().copied(), Self::successor);
            self.text.put("]");
        }
        // These two keep their maps among the plain attributes.
        let is_property = |name: &str| signature.is_property(name) && !op.name().starts_with("affine.dma_");
        if data.attrs.iter().any(|entry| is_property(entry.0) || entry.0 == PROPERTIES) {
            self.text.put(" <");
            self.attributes(op, "", &is_property);
            op.attr(PROPERTIES).inspect(|&properties| self.attr(properties));
            self.text.put(">");
        }
        if !data.regions.is_empty() {
            self.space();
            self.enclosed("()", 0..data.regions.len(), |printer, region| printer.blocks(op, region, None));
        }
        self.attributes(op, "", &|name| !is_property(name) && name != PROPERTIES);
        self.token(":");
        self.space().function_type(&op.operand_types(), &op.result_types());
    }

    fn custom(&mut self, op: OpRef) -> Option<()> {
        let is_short = match op.name() {
            "builtin.module" => true,
            "func.return" | "func.call" => op.parent().is_some_and(|parent| parent.name() == "func.func"),
            _ => false,
        };
        self.text.put(if is_short { op.mnemonic() } else { op.name() });
        self.glued = false;
        self.elements(op, op.def().syntax())
    }

    fn elements(&mut self, op: OpRef, elements: &[Element]) -> Option<()> {
        for element in elements {
            match element {
                Element::Literal(token) => self.token(token),
                Element::Space => _ = self.space(),
                Element::Field(field) => self.field(op, field)?,
                Element::Types(field) => self.types_of(&op.values(field)),
                Element::Attributes { .. } if op.data().attrs.is_empty() => {}
                Element::Attributes { keyword, shown } => self.attributes(op, keyword, &|name| !shown.contains(&name)),
                Element::Optional(group) => {
                    let field = anchor(op.def(), group)?;
                    let is_present = match field.role {
                        Role::Attribute => op.has(field.name),
                        Role::Region => !op.blocks(field.position).is_empty(),
                        _ => !op.range(field).is_empty(),
                    };
                    if is_present {
                        self.elements(op, group)?;
                    }
                }
                Element::Directive(directive, arguments) => (directive.print)(self, op, arguments)?,
            }
            self.glued = matches!(element, Element::Literal(_));
        }
        Some(())
    }

    fn field(&mut self, op: OpRef, field: &Field) -> Option<()> {
        match field.role {
            Role::Operand | Role::Result => self.values(&op.operands()[op.range(field)]),
            Role::Region => self.list(op.range(field), |printer, region| printer.region(op, region)),
            Role::Successor => self.successor(op.data().successors[field.position]),
            Role::Attribute => {
                let attr = op.attr(field.name)?;
                match (field.rule, field.class()) {
                    (Rule::Enum(cases), _) if cases.bracketed => {
                        self.text.put(if self.glued { "<" } else { " <" });
                        self.text.enum_cases(cases, attr);
                        self.text.put(">");
                    }
                    (Rule::Enum(cases), _) => self.space().enum_cases(cases, attr),
                    (_, "unit") => {}
                    (_, "name") => self.symbol_name(Some(attr.text()).filter(|name| !name.is_empty())?),
                    (_, "i32" | "i64" | "index" | "align") => self.space().untyped_attr(attr),
                    (_, "i32s" | "i64s") => self.space().list("[", attr.ints(), "]", Text::int),
                    _ => self.attr(attr),
                }
            }
        }
        Some(())
    }

    fn resources(&mut self) {
        let all = &self.module.resources;
        if all.is_empty() {
            return;
        }
        let close = |depth: usize| format!("\n{}}}", "  ".repeat(depth));
        self.text.list("\n\n{-#", all.chunk_by(|a, b| a.0[0] == b.0[0]), "\n#-}", |text, section| {
            let open = format!("\n  {}: {{", section[0].0[0]);
            text.list(&open, section.chunk_by(|a, b| a.0[1] == b.0[1]), &close(1), |text, owner| {
                text.put("\n    ");
                text.key(owner[0].0[1]);
                text.list(": {", owner, &close(2), |text, (path, value)| {
                    text.put("\n      ");
                    text.key(path[2]);
                    text.put(": ");
                    text.attr(*value);
                });
            });
        });
    }
}
