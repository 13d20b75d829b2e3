export function welcome() {}
