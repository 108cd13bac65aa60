// Module hooks that run a plugin's TypeScript files, with the compiler that the plugin has installed.
import { readFile } from "node:fs/promises";
import type { LoadHook, ResolveHook } from "node:module";

const { default: ts } = await import("typescript").catch(() => ({ default: undefined }));
if (!ts?.transpileModule) throw new Error("running a .ts file needs `npm install typescript@5`; or compile it, and name the .js file");

const isTypeScript = (url = "") => /^file:.*\.m?ts$/.test(url);

/** TypeScript files name each other by what they would be compiled to. */
export const resolve: ResolveHook = async (specifier, context, next) => {
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!isTypeScript(context.parentURL) || !/^\..*\.m?js$/.test(specifier)) throw error;
    return next(specifier.replace(/js$/, "ts"), context);
  }
};

export const load: LoadHook = async (url, context, next) => {
  if (!isTypeScript(url)) return next(url, context);
  const { outputText, diagnostics: [flaw] = [] } = ts.transpileModule(await readFile(new URL(url), "utf8"), {
    fileName: url,
    reportDiagnostics: true,
    compilerOptions: { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2022, inlineSourceMap: true },
  });
  if (flaw) throw new SyntaxError(ts.formatDiagnostic(flaw, ts.createCompilerHost({})));
  return { format: "module", source: outputText, shortCircuit: true };
};
