//! The shadows of variadic arguments. Their area is laid out as a `va_list` finds them on x86-64: six words for general
//! registers, eight slots of 16 bytes for vector registers, and then what is on the stack.

use super::*;
use crate::accesses::copied_type;
use crate::runtime::AREA_BYTES;
use shadow::Mapping;

pub const LIST_BYTES: u64 = 24;
/// Where a `va_list` points to the arguments on the stack, and to the saved registers.
const STACK_FIELD: u64 = 8;
const REGISTERS_FIELD: u64 = 16;
const GENERAL_END: u64 = 48;
const REGISTERS_END: u64 = 176;
const WORD: Align = Align::of(8);

/// Copies of the areas, made before any call can change them.
pub struct Saved {
    copies: Vec<(Mapping, Value)>,
    /// How many bytes are on the stack, and of how many of those there was room to tell.
    on_stack: Value,
    told: Value,
}

impl Walker<'_> {
    pub(super) fn send_variadic(&mut self, call: Inst, args: &[Value], named: usize) {
        let (module, channel) = (self.b.module, self.tool.variadic);
        let (mut general, mut vector, mut stack, mut named_stack) = (0, GENERAL_END, 0, 0);
        for (position, &arg) in args.iter().enumerate() {
            let pointee = copied_type(&self.b, call, position);
            let ty = pointee.unwrap_or(self.b.type_of(arg));
            let (size, is_vector) = (module.alloc_size(ty), ty.is_vector() || ty.is_float() && ty != Type::X86_FP80);
            let take = |next: &mut u64, bytes: u64| std::mem::replace(next, *next + bytes);
            let offset =
                if pointee.is_none() && (ty.is_int() || ty.is_ptr()) && general + WORD.round_up(size) <= GENERAL_END {
                    take(&mut general, WORD.round_up(size))
                } else if pointee.is_none() && is_vector && size <= 16 && vector < REGISTERS_END {
                    take(&mut vector, 16)
                } else {
                    stack = module.abi_align(ty).round_up(stack);
                    REGISTERS_END + take(&mut stack, WORD.round_up(size)) - named_stack
                };
            match pointee {
                _ if position < named => named_stack = stack,
                _ if offset + size > AREA_BYTES => {
                    let (start, rest) = (offset.min(AREA_BYTES), self.bytes(AREA_BYTES.saturating_sub(offset)));
                    shadow::fill(&mut self.b, channel.shadows.at(module, start), module.zero(Type::I8), rest);
                }
                Some(_) => self.copy_with(channel, offset, arg, size, true),
                None => self.send(arg, channel, offset, size),
            }
        }
        self.b.store(self.bytes(stack - named_stack), self.tool.variadic_overflow.at(module, 0), WORD);
    }

    pub(super) fn save_variadic(&mut self) {
        let (module, channel, position) = (self.b.module, self.tool.variadic, self.b.position);
        let on_stack = self.b.load(Type::I64, self.tool.variadic_overflow.at(module, 0), WORD);
        let told = self.b.intrinsic(Intrinsic::UMin, Type::I64, &[on_stack, self.bytes(AREA_BYTES - REGISTERS_END)]);
        let (length, mut copies) = (self.b.binary_int(Opcode::Add, told, REGISTERS_END as i64), Vec::new());
        let areas = [(Mapping::BYTES, channel.shadows), (Mapping::ORIGINS, channel.origins)];
        for (mapping, area) in areas.into_iter().take(1 + usize::from(self.tracks_origins())) {
            let copy = self.b.stack_slot(module.make_array(Type::I8, AREA_BYTES), WORD);
            self.b.position = position;
            // The library's `memcpy` would carry the shadow of the area along, which is clean and does no harm.
            shadow::copy(&mut self.b, copy, area.at(module, 0), length);
            copies.push((mapping, copy));
        }
        self.saved_variadic = Some(Saved { copies, on_stack, told });
    }

    pub(super) fn start_variadic(&mut self, inst: Inst, list: Value) {
        self.unpoison(list, self.bytes(LIST_BYTES));
        shadow::move_after(&mut self.b, inst);
        let [on_stack, registers] = [STACK_FIELD, REGISTERS_FIELD].map(|field| {
            let field = self.b.offset(list, field);
            self.b.load(Type::PTR, field, WORD)
        });
        let (saved, length) =
            (self.saved_variadic.take().expect("the prologue has seen it"), self.bytes(REGISTERS_END));
        self.unpoison(on_stack, saved.on_stack);
        for &(mapping, copy) in &saved.copies {
            for (memory, offset, length) in [(registers, 0, length), (on_stack, REGISTERS_END, saved.told)] {
                let (target, source) = (mapping.apply(&mut self.b, memory), self.b.offset(copy, offset));
                shadow::copy(&mut self.b, target, source, length);
            }
        }
        self.saved_variadic = Some(saved);
    }
}
