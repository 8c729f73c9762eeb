//! The code that looks at the shadow of an access.
//!
//! A shadow byte is 0 if its whole granule may be used, 1 to 7 if only so many bytes may, and negative if none may.

use super::*;
use crate::branches::{leave_unless, stop_or_go_on};
use crate::shadow::{Mapping, address_of, union};

pub struct Checker {
    pub branches: Branches<'static>,
    pub recovers: bool,
}

fn load_shadow(b: &mut Builder, address: Value, ty: Type) -> Value {
    let shadow = Mapping::GRANULES.apply(b, address);
    b.load(ty, shadow, Align::ONE)
}

/// Whether the byte `extra` bytes after `address`, in the same granule, is past what a shadow other than 0 allows.
fn is_past(b: &mut Builder, address: Value, extra: u64, shadow: Value) -> Value {
    let low = b.cast(Opcode::Trunc, address, Type::I8);
    let place = b.binary_int(Opcode::And, low, GRANULE as i64 - 1);
    let last = if extra == 0 { place } else { b.binary_int(Opcode::Add, place, extra as i64) };
    b.icmp(IntPredicate::Sge, last, shadow)
}

impl Checker {
    pub fn access(&mut self, b: &mut Builder, Access { pointer, ty, align, writes }: Access) {
        let (size, address, recovers) = (b.module.store_size(ty), address_of(b, pointer), self.recovers);
        let is_regular = size.is_power_of_two() && size <= 2 * GRANULE && align.bytes() >= size.min(GRANULE);
        let report = move |b: &mut Builder, address, next| {
            let (kind, ending) = (if writes { "store" } else { "load" }, if recovers { "_noabort" } else { "" });
            if is_regular {
                runtime::report(b, &format!("__asan_report_{kind}{size}{ending}"), &[address]);
            } else {
                let size = b.module.int(Type::I64, size as i64);
                runtime::report(b, &format!("__asan_report_{kind}_n{ending}"), &[address, size]);
            }
            stop_or_go_on(b, recovers, next);
        };
        if is_regular {
            let shadow = load_shadow(b, address, if size > GRANULE { Type::I16 } else { Type::I8 });
            let is_marked = b.icmp_int(IntPredicate::Ne, shadow, 0);
            return self.branches.rarely(b, is_marked, move |b, next| {
                if size < GRANULE {
                    let is_bad = is_past(b, address, size - 1, shadow);
                    leave_unless(b, is_bad, next);
                }
                report(b, address, next);
            });
        }
        // Of any other access, the first and the last byte are looked at.
        let ends = [address, b.binary_int(Opcode::Add, address, size as i64 - 1)];
        let shadows = ends.map(|end| load_shadow(b, end, Type::I8));
        let either = union(b, shadows[0], shadows[1]);
        let is_marked = b.icmp_int(IntPredicate::Ne, either, 0);
        self.branches.rarely(b, is_marked, move |b, next| {
            let [first, last] = [0, 1].map(|end| {
                let (is_marked, is_past) =
                    (b.icmp_int(IntPredicate::Ne, shadows[end], 0), is_past(b, ends[end], 0, shadows[end]));
                b.binary(Opcode::And, is_marked, is_past)
            });
            let is_bad = b.binary(Opcode::Or, first, last);
            leave_unless(b, is_bad, next);
            let fault = b.select(first, ends[0], ends[1]);
            report(b, fault, next);
        });
    }

    /// A lane that is off is checked as if at address 0, whose shadow is clear.
    pub fn masked(&mut self, b: &mut Builder, masked: Masked) {
        masked.each_lane(b, |b, is_on, access| {
            let pointer = b.select(is_on, access.pointer, b.module.zero(Type::PTR));
            self.access(b, Access { pointer, align: b.module.abi_align(access.ty), ..access });
        });
    }
}
