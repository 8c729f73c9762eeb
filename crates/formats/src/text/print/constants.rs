//! Operands and constants.

use super::{LocalName, LocalNames, Printer};
use crate::output::deleted_block_address;
use crate::text::floats;
use crate::text::keywords::flags_of;
use terrace_ir::*;
use terrace_support::WideInt;

impl Printer<'_> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.current.map_or_else(|| self.module.type_of(value), |function| function.type_of(self.module, value))
    }

    pub(super) fn typed(&mut self, value: Value) {
        self.ty(self.type_of(value));
        self.text(" ");
        self.value(value);
    }

    pub(super) fn value(&mut self, value: Value) {
        match self.current.map_or(value, |function| function.resolve(value)).kind() {
            ValueKind::Inst(inst) => self.local("%", self.locals.insts.get_or_default(inst)),
            ValueKind::Block(block) => self.local("%", self.locals.blocks.get_or_default(block)),
            ValueKind::Metadata(node) => self.metadata(node),
            // Only metadata and debug records can still name a global that was removed.
            ValueKind::Global(id) if self.module.global(id).removed => self.text("poison"),
            ValueKind::Global(id) => self.global_name(id),
            ValueKind::SmallInt(Type::I1, number) => self.text(if number == 0 { "false" } else { "true" }),
            ValueKind::SmallInt(_, number) => self.number(number),
            ValueKind::Pooled(id) => self.pooled(id.into()),
        }
    }

    /// An integer in signed decimal, even an `i1`.
    pub(super) fn integer(&mut self, value: Value) {
        match self.module.as_i64(value) {
            Some(number) => self.number(number),
            None => {
                let words = self.module.int_words(value).unwrap_or_default();
                self.text(&WideInt::from_words(self.module.type_of(value).width(), &words).to_signed_string());
            }
        }
    }

    pub(super) fn flags(&mut self, opcode: Opcode, mut flags: Flags) {
        for &(name, bits) in flags_of(opcode) {
            self.word_if(flags.contains(bits), name);
            flags = if flags.contains(bits) { flags - bits } else { flags };
        }
    }

    fn pooled(&mut self, value: Value) {
        let module = self.module;
        let Some(Constant { ty, kind }) = module.constant(value) else { return };
        match kind {
            ConstantKind::Undef => self.text("undef"),
            ConstantKind::Poison => self.text("poison"),
            ConstantKind::Zero if ty.is_ptr() => self.text("null"),
            ConstantKind::Zero => self.text(if *ty == Type::TOKEN { "none" } else { "zeroinitializer" }),
            ConstantKind::Int(_) => self.integer(value),
            ConstantKind::Float(bits) => self.float(*ty, *bits),
            ConstantKind::Splat(lane) => self.enclosed("splat (", &[*lane], ")"),
            ConstantKind::Aggregate(fields) if ty.is_struct() => {
                self.braced(module.struct_type(*ty).packed, fields, Self::typed);
            }
            ConstantKind::Aggregate(lanes) if ty.is_vector() => self.enclosed("<", lanes, ">"),
            ConstantKind::Aggregate(elements) => self.enclosed("[", elements, "]"),
            ConstantKind::Data(bytes) if module.array_type(*ty).element == Type::I8 => {
                self.text("c");
                self.quoted(bytes);
            }
            ConstantKind::Data(_) => {
                self.text("[");
                self.list((0..).map_while(|index| module.element(value, index)), Self::typed);
                self.text("]");
            }
            ConstantKind::Expr(expr) => self.expression(expr),
            ConstantKind::BlockAddress(function, tag) => self.block_address(*ty, *function, *tag),
            ConstantKind::DsoLocalEquivalent(global) | ConstantKind::NoCfi(global) => {
                self.text(if matches!(kind, ConstantKind::NoCfi(_)) { "no_cfi " } else { "dso_local_equivalent " });
                self.global_name(*global);
            }
            ConstantKind::PtrAuth(parts) => {
                let given = parts.iter().rposition(|&part| !module.is_zero(part)).map_or(0, |last| last + 1);
                self.enclosed("ptrauth (", &parts[..given.max(2)], ")");
            }
            ConstantKind::InlineAsm(asm) => {
                self.text("asm");
                self.word_if(asm.side_effects, "sideeffect");
                self.word_if(asm.align_stack, "alignstack");
                self.word_if(asm.intel_dialect, "inteldialect");
                self.word_if(asm.may_unwind, "unwind");
                self.property(" ", Some(asm.text));
                self.property(", ", Some(asm.constraints));
            }
        }
    }

    pub(super) fn enclosed(&mut self, open: &str, values: &[Value], close: &str) {
        self.text(open);
        self.list(values.iter().copied(), Self::typed);
        self.text(close);
    }

    fn float(&mut self, ty: Type, bits: u128) {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        self.text(&match ty {
            Type::HALF => format!("0xH{low:04X}"),
            Type::BFLOAT => format!("0xR{low:04X}"),
            Type::X86_FP80 => format!("0xK{high:04X}{low:016X}"),
            Type::FP128 => format!("0xL{low:016X}{high:016X}"),
            Type::PPC_FP128 => format!("0xM{low:016X}{high:016X}"),
            _ => {
                let double = floats::to_double(ty, low);
                let decimal = format!("{:.6e}", f64::from_bits(double));
                let is_exact = decimal.parse().is_ok_and(|parsed: f64| parsed.to_bits() == double);
                match decimal.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
                    Some((digits, power)) if is_exact => format!("{digits}e{power:+03}"),
                    _ => format!("0x{double:016X}"),
                }
            }
        });
    }

    /// A `getelementptr`'s source element type, and the comma after it.
    pub(super) fn source_type(&mut self, op: Op) {
        if matches!(op.opcode, Opcode::Gep | Opcode::PtrAdd) {
            self.ty(if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 });
            self.text(", ");
        }
    }

    fn expression(&mut self, ConstantExpr { op, operands, in_range }: &ConstantExpr) {
        self.text(op.opcode.keyword());
        self.flags(op.opcode, op.flags);
        if let &Some((low, high)) = in_range {
            self.text(" inrange(");
            self.list([low, high], Self::integer);
            self.text(")");
        }
        self.text(" (");
        self.source_type(*op);
        self.list(operands.iter().copied(), Self::typed);
        if op.opcode.is_cast() {
            self.text(" to ");
            self.ty(op.ty);
        }
        self.text(")");
    }

    fn block_address(&mut self, ty: Type, id: GlobalId, tag: u32) {
        let (module, own) = (self.module, self.current.filter(|function| function.id == id));
        let tagged = |function: &Function| {
            let names = LocalNames::new(function);
            function
                .addressed_blocks
                .iter()
                .filter_map(|&(tag, block)| Some((tag, names.blocks[block.some()?])))
                .collect()
        };
        let name = match own {
            None if module.global(id).is_declaration() || module.global(id).removed => None,
            None if !self.is_whole => Some(LocalName::Numbered(tag)),
            // A body that cannot be read is reported when its own turn comes.
            _ => {
                let read = || own.map_or_else(|| module.glance_at_body(id, tagged).unwrap_or_default(), tagged);
                self.addressed.entry(id).or_insert_with(read).get(&tag).copied()
            }
        };
        let Some(name) = name else { return self.value(deleted_block_address(module, ty)) };
        self.text("blockaddress(");
        self.global_name(id);
        self.local(", %", name);
        self.text(")");
    }
}
