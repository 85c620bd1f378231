import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/**
 * Does one task for each line of standard input, and answers with a line. The process lives on, so
 * that only its first run pays for compiling; every run makes new clients.
 */
final class Peer {
    private Peer() {}

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> stopOn(failure));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Task task = Task.parse(line);
            String report = "";
            switch (task.job()) {
                case "pipeline" -> Pipeline.run(task);
                case "produce" -> Clients.produce(task);
                case "consume" -> report = Clients.consume(task);
                default -> throw new IllegalArgumentException("no job " + task.job());
            }
            System.out.println(report);
        }
    }

    /** Ends the process, unless there is no failure. */
    static void stopOn(Throwable failure) {
        if (failure != null) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
