//! The text of types, attributes and affine expressions.

use crate::parse::continues_word;
use crate::*;
use std::fmt::{self, Display, Write};
use terrace_support::{HashMap, WideInt};

/// Larger lists of elements are written in hexadecimal.
const MAX_LISTED_ELEMENTS: usize = 100;

#[derive(Default)]
pub struct Text {
    pub out: String,
    /// The number of each map, set and encoding that has an alias, if they get any.
    pub(super) aliases: Option<HashMap<Attr, usize>>,
}

macro_rules! put {
    ($text:expr, $($format:tt)*) => { _ = write!($text.out, $($format)*) };
}

impl Text {
    pub fn put(&mut self, text: &str) {
        self.out += text;
    }

    pub fn int(&mut self, value: i64) {
        self.put(itoa::Buffer::new().format(value));
    }

    fn size(&mut self, size: i64) {
        if size == DYNAMIC { self.put("?") } else { self.int(size) }
    }

    pub fn list<T>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = T>,
        close: &str,
        mut each: impl FnMut(&mut Self, T),
    ) {
        self.put(open);
        for (position, item) in items.into_iter().enumerate() {
            self.put(if position > 0 { ", " } else { "" });
            each(self, item);
        }
        self.put(close);
    }

    fn types(&mut self, open: &str, types: &[Type], close: &str) {
        self.list(open, types.iter().copied(), close, Self::ty);
    }

    pub fn result_types(&mut self, types: &[Type]) {
        match types {
            [only] if !matches!(only.kind(), TypeKind::Function(..)) => self.ty(*only),
            _ => self.types("(", types, ")"),
        }
    }

    pub fn function_type(&mut self, inputs: &[Type], results: &[Type]) {
        self.types("(", inputs, ") -> ");
        self.result_types(results);
    }

    pub fn ty(&mut self, ty: Type) {
        match ty.kind() {
            TypeKind::Int(width, sign) => {
                self.put(["i", "si", "ui"][*sign as usize]);
                self.int((*width).into());
            }
            TypeKind::Index => self.put("index"),
            TypeKind::Float(format) => self.put(format.name),
            TypeKind::None => self.put("none"),
            TypeKind::Complex(part) => self.types("complex<", &[*part], ">"),
            TypeKind::Tuple(members) => self.types("tuple<", members, ">"),
            TypeKind::Function(inputs, results) => self.function_type(inputs, results),
            TypeKind::Shaped(shaped) => {
                self.put(["vector<", "tensor<", "memref<"][shaped.container as usize]);
                self.put(if shaped.ranked { "" } else { "*x" });
                for (dim, &size) in shaped.shape.iter().enumerate() {
                    let scalable = dim < 64 && shaped.scalable >> dim & 1 != 0;
                    self.put(if scalable { "[" } else { "" });
                    self.size(size);
                    self.put(if scalable { "]x" } else { "x" });
                }
                self.ty(shaped.element);
                for attr in shaped.layout.into_iter().chain(shaped.space) {
                    self.put(", ");
                    self.brief_attr(attr);
                }
                self.put(">");
            }
            TypeKind::Pointer(0) => self.put("!llvm.ptr"),
            TypeKind::Pointer(space) => put!(self, "!llvm.ptr<{space}>"),
            TypeKind::Struct { name, packed, fields } => {
                self.put("!llvm.struct<");
                name.inspect(|name| put!(self, "{name}, "));
                self.types(if *packed { "packed (" } else { "(" }, fields, ")>");
            }
            TypeKind::Array(count, element) => self.types(&format!("!llvm.array<{count} x "), &[*element], ">"),
            TypeKind::LlvmFunction { result, params, variadic } => {
                self.types(if result.is_some() { "!llvm.func<" } else { "!llvm.func<void" }, result.as_slice(), " ");
                self.types(
                    "(",
                    params,
                    if !variadic {
                        ")>"
                    } else if params.is_empty() {
                        "...)>"
                    } else {
                        ", ...)>"
                    },
                );
            }
            TypeKind::Sparse { name, encoding, levels } => {
                put!(self, "!sparse_tensor.{name}<");
                self.attr(*encoding);
                levels.inspect(|(low, high)| put!(self, ", lvls = {low} to {high}"));
                self.put(">");
            }
            TypeKind::Opaque(text) => self.put(text),
        }
    }

    fn string(&mut self, bytes: &[u8]) {
        self.put("\"");
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => self.out.push(byte.into()),
                _ => put!(self, "\\{byte:02X}"),
            }
        }
        self.put("\"");
    }

    pub fn quoted(&mut self, text: &str) {
        self.string(text.as_bytes());
    }

    /// A name, in quotes if it needs them.
    pub fn key(&mut self, name: &str) {
        let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.bytes().all(continues_word);
        if is_word { self.put(name) } else { self.quoted(name) }
    }

    fn number(&mut self, bits: &WideInt, ty: Type) {
        let TypeKind::Float(format) = ty.kind() else {
            return match bits.to_i64() {
                _ if ty == Type::I1 => self.put(if bits.is_zero() { "false" } else { "true" }),
                _ if ty.is_unsigned() => self.put(&bits.zext(bits.bits() + 1).to_signed_string()),
                Some(small) => self.int(small),
                None => self.put(&bits.to_signed_string()),
            };
        };
        let (bits, value) = (bits.low_u128(), format.decode(bits.low_u128()));
        let reads_back =
            |text: &String| value.is_finite() && text.parse().is_ok_and(|read| format.encode(read) == bits);
        let short = Some(format!("{:?}", value as f32)).filter(|text| format.width <= 32 && reads_back(text));
        match short.or_else(|| Some(format!("{value:?}")).filter(reads_back)) {
            Some(text) if text.contains('.') => self.put(&text),
            Some(text) => self.put(&text.replace('e', ".0e")),
            None => put!(self, "{bits:#X}"),
        }
    }

    fn nest(&mut self, shape: &[i64], element: &mut dyn FnMut(&mut Self)) {
        match shape.split_first() {
            Some((&size, inner)) => self.list("[", 0..size, "]", |text, _| text.nest(inner, element)),
            None => element(self),
        }
    }

    /// What stands inside `dense<...>`.
    fn elements(&mut self, attr: Attr, brief: bool) {
        let ty = attr.ty().unwrap_or(Type::NONE);
        let part = ty.element().part();
        match attr.kind() {
            AttrKind::Dense(dense) if dense.bytes.is_empty() => {}
            AttrKind::Dense(dense)
                if brief && dense.parts().len() > MAX_LISTED_ELEMENTS && part.width().is_multiple_of(8) =>
            {
                self.put("\"0x");
                let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[nibble as usize]);
                self.out.extend(dense.bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
                self.put("\"");
            }
            AttrKind::Dense(dense) => {
                let mut parts = dense.parts().collect::<Vec<_>>().into_iter().cycle();
                let (open, count, close) = if ty.element().is_complex() { ("(", 2, ")") } else { ("", 1, "") };
                let shape = if brief && dense.is_splat() { &[] } else { ty.shape() };
                self.nest(shape, &mut |text| {
                    text.list(open, parts.by_ref().take(count), close, |text, bits| text.number(&bits, part))
                });
            }
            AttrKind::DenseStrings(strings, _) if !strings.is_empty() => {
                let mut rest = strings.iter();
                self.nest(if strings.len() == 1 { &[] } else { ty.shape() }, &mut |text| {
                    _ = rest.next().inspect(|&&string| text.attr(string))
                });
            }
            _ => {}
        }
    }

    pub fn dictionary(&mut self, entries: &mut [NamedAttr]) {
        entries.sort_by_key(|entry| entry.0);
        self.list("{", entries, "}", |text, &mut (name, attr)| {
            text.key(name);
            if attr != Attr::UNIT {
                text.put(" = ");
                text.attr(attr);
            }
        });
    }

    pub fn enum_cases(&mut self, cases: &Enum, attr: Attr) {
        let EnumForm::Flags(_, all) = cases.form else { return self.put(cases.keyword(attr).unwrap_or_default()) };
        let flags = attr.as_int().unwrap_or(0);
        let set: Vec<&str> =
            cases.cases.split(' ').enumerate().filter(|(bit, _)| flags >> bit & 1 != 0).map(|flag| flag.1).collect();
        match set.len() {
            0 => self.put("none"),
            count if count == cases.cases.split(' ').count() && !all.is_empty() => self.put(all),
            _ => self.put(&set.join(",")),
        }
    }

    /// Leaves out the type of an `i64`.
    fn brief_attr(&mut self, attr: Attr) {
        if attr.ty() == Some(Type::I64) && attr.bits().is_some() { self.untyped_attr(attr) } else { self.attr(attr) }
    }

    pub fn attr(&mut self, attr: Attr) {
        self.untyped_attr(attr);
        if let Some(ty) = attr.ty().filter(|&ty| ty != Type::I1 || attr.bits().is_none()) {
            self.put(" : ");
            self.ty(ty);
        }
    }

    pub fn untyped_attr(&mut self, attr: Attr) {
        match (&mut self.aliases, attr.kind()) {
            (Some(aliases), AttrKind::Map(_) | AttrKind::Set(..) | AttrKind::Encoding(_)) => {
                let next = aliases.len();
                let number = *aliases.entry(attr).or_insert(next);
                self.alias(attr, number);
            }
            _ => self.spell_out(attr),
        }
    }

    pub(super) fn alias(&mut self, attr: Attr, number: usize) {
        self.put(match attr.kind() {
            AttrKind::Map(_) => "#map",
            AttrKind::Set(..) => "#set",
            _ => "#sparse",
        });
        self.int(number as i64);
    }

    fn spell_out(&mut self, attr: Attr) {
        match attr.kind() {
            AttrKind::Unit => self.put("unit"),
            AttrKind::Number(bits, ty) => self.number(bits, *ty),
            AttrKind::String(bytes, _) => self.string(bytes),
            AttrKind::Type(ty) => self.ty(*ty),
            AttrKind::Array(items) => self.list("[", items.iter().copied(), "]", Self::brief_attr),
            AttrKind::Dictionary(entries) => self.dictionary(&mut entries.clone()),
            AttrKind::Symbol(path) => {
                for (position, name) in path.iter().enumerate() {
                    self.put(if position > 0 { "::@" } else { "@" });
                    self.key(name);
                }
            }
            AttrKind::DenseArray(ty, values) => {
                self.types("array<", &[*ty], if values.is_empty() { "" } else { ": " });
                self.list("", values, ">", |text, &value| text.number(&WideInt::from_i64(ty.width(), value), *ty));
            }
            AttrKind::Dense(_) | AttrKind::DenseStrings(..) => {
                self.list("dense<", [attr], ">", |text, attr| text.elements(attr, true))
            }
            AttrKind::SparseElements { indices, values, .. } => {
                let lists = [(*indices, false), (*values, true)]
                    .into_iter()
                    .filter(|_| values.ty().is_some_and(|ty| ty.count() > 0));
                self.list("sparse<", lists, ">", |text, (list, brief)| text.elements(list, brief));
            }
            AttrKind::Resource(key, _) => self.list("dense_resource<", [*key], ">", Self::key),
            AttrKind::Map(map) => self.list("affine_map<", [map], ">", Self::map),
            AttrKind::Set(map, equalities) => {
                self.put("affine_set<");
                self.map_inputs(map);
                self.list(" : (", map.results.iter().zip(equalities), ")>", |text, (expr, &is_equality)| {
                    text.plain_expr(expr, "d");
                    text.put(if is_equality { " == 0" } else { " >= 0" });
                });
            }
            AttrKind::Strided(strides, offset) => {
                self.list(
                    "strided<[",
                    strides.iter().copied(),
                    if *offset != 0 { "], offset: " } else { "]" },
                    Self::size,
                );
                self.list("", Some(*offset).filter(|&offset| offset != 0), ">", Self::size);
            }
            AttrKind::Location(text) => put!(self, "loc({text})"),
            AttrKind::Enum(cases, _) => {
                if let EnumForm::Case(prefix) | EnumForm::Flags(prefix, _) = cases.form {
                    self.list(prefix, [attr], ">", |text, attr| text.enum_cases(cases, attr));
                }
            }
            AttrKind::Encoding(encoding) => self.encoding(encoding),
            AttrKind::Distinct(id, inner) => self.list(
                &format!("distinct[{id}]<"),
                Some(*inner).filter(|&inner| inner != Attr::UNIT),
                ">",
                Self::attr,
            ),
            AttrKind::Opaque(text, _) => self.put(text),
        }
    }

    fn encoding(&mut self, encoding: &Encoding) {
        let (map, inverse) = (&encoding.dim_to_level, encoding.level_to_dim.as_ref());
        self.put("#sparse_tensor.encoding<{ map = ");
        self.names("[", "s", map.symbols, "]");
        self.names("{", "l", inverse.map_or(0, |inverse| inverse.dims), "}");
        self.list("(", 0..map.dims, ") -> ", |text, dim| {
            put!(text, "d{dim}");
            inverse.inspect(|inverse| {
                text.list(" = ", [&inverse.results[dim]], "", |text, expr| text.plain_expr(expr, "l"))
            });
            encoding.slices.get(dim).inspect(|&&slice| text.list(" : #sparse_tensor<slice(", slice, ")>", Self::size));
        });
        self.list("(", encoding.levels.iter().enumerate(), ")", |text, (position, level)| {
            inverse.inspect(|_| put!(text, "l{position} = "));
            text.plain_expr(&map.results[position], "d");
            match level.format {
                LevelFormat::Structured(n, m) => put!(text, " : structured[{n}, {m}]"),
                format => {
                    text.list(" : ", LevelFormat::KEYWORDS.iter().find(|each| each.0 == format), "", |text, each| {
                        text.put(each.1)
                    })
                }
            }
            let properties = [(!level.unique, "nonunique"), (!level.ordered, "nonordered"), (level.soa, "soa")];
            if properties.iter().any(|property| property.0) {
                text.list("(", properties.iter().filter(|property| property.0), ")", |text, property| {
                    text.put(property.1)
                });
            }
        });
        for (key, width) in [("posWidth", encoding.position_width), ("crdWidth", encoding.coordinate_width)] {
            if width != 0 {
                put!(self, ", {key} = {width}");
            }
        }
        for (key, value) in [("explicitVal", encoding.explicit_value), ("implicitVal", encoding.implicit_value)] {
            value.inspect(|value| put!(self, ", {key} = {value}"));
        }
        self.put(" }>");
    }

    fn names(&mut self, open: &str, letter: &str, count: usize, close: &str) {
        if count > 0 || open == "(" {
            self.list(open, 0..count, close, |text, number| put!(text, "{letter}{number}"));
        }
    }

    fn map_inputs(&mut self, map: &AffineMap) {
        self.names("(", "d", map.dims, ")");
        self.names("[", "s", map.symbols, "]");
    }

    pub fn map(&mut self, map: &AffineMap) {
        self.map_inputs(map);
        self.list(" -> (", &map.results, ")", |text, expr| text.plain_expr(expr, "d"));
    }

    fn plain_expr(&mut self, expr: &AffineExpr, dim_letter: &str) {
        self.expr(expr, 0, &|text, is_symbol, number| {
            put!(text, "{}{number}", if is_symbol { "s" } else { dim_letter })
        });
    }

    /// `tightness` is 0 in a sum's left side, 1 in a product's, and 2 in a product's right side.
    pub(super) fn expr(&mut self, expr: &AffineExpr, tightness: u8, input: &dyn Fn(&mut Self, bool, usize)) {
        let (op, [left, right]) = match expr {
            AffineExpr::Dim(dim) => return input(self, false, *dim),
            AffineExpr::Symbol(symbol) => return input(self, true, *symbol),
            AffineExpr::Constant(value) => return self.int(*value),
            AffineExpr::Binary(op, sides) => (*op, &**sides),
        };
        let own = u8::from(op != AffineOp::Add);
        self.put(if own < tightness { "(" } else { "" });
        self.expr(left, own, input);
        match right {
            AffineExpr::Constant(value) if own == 0 && (-i64::MAX..0).contains(value) => put!(self, " - {}", -value),
            AffineExpr::Binary(AffineOp::Mul, factors) if own == 0 && factors[1] == AffineExpr::Constant(-1) => {
                self.put(" - ");
                self.expr(&factors[0], 1, input);
            }
            _ => {
                self.put([" + ", " * ", " mod ", " floordiv ", " ceildiv "][op as usize]);
                self.expr(right, own + 1, input);
            }
        }
        self.put(if own < tightness { ")" } else { "" });
    }
}

fn display(out: &mut fmt::Formatter, write: impl FnOnce(&mut Text)) -> fmt::Result {
    let mut text = Text::default();
    write(&mut text);
    out.write_str(&text.out)
}

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        display(out, |text| text.ty(*self))
    }
}

impl Display for Attr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        display(out, |text| text.attr(*self))
    }
}
