import { useLayoutEffect, useRef, useState } from "../../vendor/preact-htm.js";

/** A ref for an element, and its size in pixels, so that a drawing's text and lines are never stretched. */
export function useSize() {
  const ref = useRef();
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect: { width, height } }]) => setSize({ width, height }));
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, size];
}
