# The bot of bot.js. This file has not been built or run by the project's tests: see docs/installing.md.
FROM node:24-bookworm-slim
# Commands use git, and Codex needs the certificates. Tini collects the processes that commands leave behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git tini \
  && rm -rf /var/lib/apt/lists/*

WORKDIR /app
ARG REPOSITORY_URL
RUN npm init --yes && npm pkg set type=module && npm install --allow-git=root "git+${REPOSITORY_URL:?}"
COPY bot.js ./

# The Codex home, with each conversation's folder, is made in this user's home.
USER node
ENTRYPOINT ["tini", "--"]
CMD ["node", "bot.js"]
