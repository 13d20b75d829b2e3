export function importing() {}
