import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Does one run for each line of standard input, and answers with its CPU time. The process lives on, so
 * that later runs find their code compiled.
 */
final class Meter {
    /** {@code USER_HZ}, which is part of Linux's interface. */
    private static final double TICKS_PER_SECOND = 100;
    /** Written to {@code clear_refs}, it starts the peak of resident memory anew. */
    private static final String RESET_PEAK = "5";

    interface Measured {
        void run() throws Exception;
    }

    interface Preparation {
        Measured prepare(String line) throws Exception;
    }

    private Meter() {}

    static void serve(Preparation preparation) {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> stopOn(failure));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                Measured measured = preparation.prepare(line);
                System.gc();
                Files.writeString(Path.of("/proc/self/clear_refs"), RESET_PEAK);
                double before = cpuSeconds();
                measured.run();
                System.out.println("{\"cpu_seconds\":" + (cpuSeconds() - before) + "}");
            }
        } catch (Exception failure) {
            stopOn(failure);
        }
        // Threads that a peer has left would keep the process alive.
        Runtime.getRuntime().halt(0);
    }

    /** Never returns. */
    static <T> T stopOn(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
        return null;
    }

    /** The time of the whole process, less that of the JIT compiler's threads. */
    private static double cpuSeconds() throws IOException {
        double seconds = seconds(Files.readString(Path.of("/proc/self/stat")));
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                try {
                    String stat = Files.readString(thread.resolve("stat"));
                    seconds -= stat.contains(" CompilerThre") ? seconds(stat) : 0;
                } catch (IOException ended) {
                    // Compiler threads do not end, given -XX:-UseDynamicNumberOfCompilerThreads.
                }
            }
        }
        return seconds;
    }

    private static double seconds(String stat) {
        String[] afterName = stat.substring(stat.lastIndexOf(") ") + 2).split(" ");
        return (Long.parseLong(afterName[11]) + Long.parseLong(afterName[12])) / TICKS_PER_SECOND;
    }
}
