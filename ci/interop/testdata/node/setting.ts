/** Returns a variable that must be set. */
export function setting(name: string): string {
  const value = process.env[name];
  if (!value) {
    throw new Error(`set the variable ${name}`);
  }
  return value;
}
