import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
// MOVED

/** A shop's API with the errors of every day. It logs as Logback does, and has no access log. */
public class App {
    static final long STARTED = System.currentTimeMillis();
    static volatile boolean stopping;

    static void log(String level, String message) {
        System.out.printf("%s %-5s [%s] shop.App - %s%n", Instant.now(), level, Thread.currentThread().getName(), message);
    }

    static void charge(String order) throws Exception {
        var cause = new java.net.SocketTimeoutException("no answer for order " + order + " at " + System.nanoTime());
        throw new java.io.IOException("the bank did not answer", cause);
    }

    static int price(Map<String, String> cart) {
        return System.getenv("FAULT").isEmpty() ? 0 : cart.get("coupon").length();
    }

    static int answer(String route, String argument) throws Exception {
        if (stopping) throw new IllegalStateException("the pool is closed");
        if (System.currentTimeMillis() - STARTED < 1000 * Double.parseDouble(System.getenv("WARM_UP"))) {
            log("ERROR", "cache is not warm yet");
        }
        switch (route) {
            case "user" -> log("WARN", "user " + argument + " has no profile");
            case "pay" -> charge(argument);
            case "import" -> Instant.parse(argument);
            case "stock" -> List.of().get(argument.length());
            case "tax" -> Integer.parseInt(argument);
            case "report" -> Files.readString(Path.of(argument));
            case "search" -> throw new java.net.SocketException("Connection reset");
            case "cart" -> price(new HashMap<>());
            default -> { }
        }
        return route.equals("orders") || route.equals("cart") ? 200 : 404;
    }

    public static void main(String[] arguments) throws Exception {
        var server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            String[] steps = exchange.getRequestURI().getPath().split("/");
            log("INFO", "handling " + steps[1] + " for " + steps[2]);
            int status = 500;
            try {
                status = answer(steps[1], steps[2]);
            } catch (Exception error) {
                log("ERROR", "request failed");
                error.printStackTrace(System.out);
            }
            exchange.sendResponseHeaders(status, -1);
            exchange.close();
        });
        server.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping = true;
            for (int attempt = 0; attempt < 20; attempt++) {
                log("ERROR", "cannot flush the metrics: connection refused");
                java.util.concurrent.locks.LockSupport.parkNanos(100_000_000);
            }
        }));
    }
}
