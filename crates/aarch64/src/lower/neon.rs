use super::*;
pub fn lower(_: &mut Legalizer, _: &str, _: Type, _: &[Value]) -> Option<Value> {
    None
}
